# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The guest's first process. It runs the lab's jobs, and relays their input, output and status."""

import fcntl
import os
import resource
import select
import signal
import termios
import time

from . import protocol
from .calls import Calls

# A job takes three descriptors, so the agent needs more than it lets its commands have.
_USUAL_DESCRIPTORS = resource.getrlimit(resource.RLIMIT_NOFILE)
_AGENTS_DESCRIPTORS = (1 << 20, 1 << 20)


def _become(argv: list[bytes], directory: bytes, environment: dict[bytes, bytes]) -> None:
    """Turns a forked child into the command. On failure it exits as a shell would."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_NOFILE, _USUAL_DESCRIPTORS)
    try:
        os.chdir(directory)
        # env searches PATH, and runs a script that has no "#!", exactly as execvp does. It would
        # take a name with "=" for a variable, though.
        if b"=" in argv[0]:
            os.execvpe(argv[0], argv, environment)
        os.execve("/usr/bin/env", [b"lab", b"--", *argv], environment)
    except OSError as error:
        os.write(2, b"lab: %s: %s\n" % (os.fsencode(error.filename), error.strerror.encode()))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _start_on_pipes(
    argv: list[bytes], directory: bytes, environment: dict[bytes, bytes]
) -> tuple[int, int, int, int]:
    """Returns the child, and the agent's ends of its input, output and error output."""
    ends: list[int] = []
    try:
        for _ in range(3):
            ends += os.pipe()
        pid = os.fork()
    except OSError:
        for descriptor in ends:
            os.close(descriptor)
        raise
    stdin, to_stdin, from_stdout, stdout, from_stderr, stderr = ends
    if not pid:
        os.setsid()
        for target, descriptor in enumerate((stdin, stdout, stderr)):
            os.dup2(descriptor, target)
        _become(argv, directory, environment)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    return pid, to_stdin, from_stdout, from_stderr


def _wait_a_second(sources: list[int], sinks: list[int]) -> tuple[set[int], set[int]]:
    """As select(), which cannot take a descriptor beyond 1023."""
    wanted = dict.fromkeys(sources, select.POLLIN)
    for descriptor in sinks:
        wanted[descriptor] = wanted.get(descriptor, 0) | select.POLLOUT
    poll = select.poll()
    for descriptor, events in wanted.items():
        poll.register(descriptor, events)
    ready = poll.poll(1000)
    readable = {descriptor for descriptor, events in ready if events & ~select.POLLOUT}
    writable = {descriptor for descriptor, events in ready if events & ~select.POLLIN}
    return readable, writable


class Job:
    def __init__(self, number: int, request: bytes) -> None:
        mode, directory, environment, argv = protocol.unpack_request(request)
        self.number = number
        self.ended = False
        self.input = b""
        self.paced = mode == protocol.PACED
        self.untaken_outputs: set[int] = set()
        self.trace = f"{protocol.TRACES}/{number}" if mode == protocol.TRACED else ""
        if self.trace:
            os.makedirs(self.trace)
            environment[b"LD_DEBUG"] = b"files"
            environment[b"LD_DEBUG_OUTPUT"] = f"{self.trace}/pid".encode()
        self.stdin: int | None
        if mode == protocol.TERMINAL:
            self.pid, terminal = os.forkpty()
            if not self.pid:
                _become(argv, directory, environment)
            os.set_inheritable(terminal, False)
            self.stdin, self.outputs = os.dup(terminal), {protocol.STDOUT: terminal}
        else:
            self.pid, self.stdin, stdout, stderr = _start_on_pipes(argv, directory, environment)
            self.outputs = {protocol.STDOUT: stdout, protocol.STDERR: stderr}
        for descriptor in (self.stdin, *self.outputs.values()):
            os.set_blocking(descriptor, False)

    def close_stdin(self) -> None:
        if self.stdin is not None:
            os.close(self.stdin)
        self.stdin, self.input = None, b""

    def close_output(self, kind: int) -> None:
        if kind in self.outputs:
            os.close(self.outputs.pop(kind))

    def kill(self, number: int) -> None:
        # Just after the fork, the child is not yet the leader of a group.
        for target in (-self.pid, self.pid):
            try:
                return os.kill(target, number)
            except ProcessLookupError:
                continue

    def verbs_libraries(self) -> list[bytes]:
        """The real paths of the libmana and libibverbs that the job's processes loaded."""
        found = set()
        for name in os.listdir(self.trace) if self.trace else ():
            with open(f"{self.trace}/{name}", "rb") as log:
                for entry in log.read().split(b"calling init: ")[1:]:
                    path = entry.partition(b"\n")[0]
                    if os.path.basename(path).startswith((b"libmana", b"libibverbs.")):
                        found.add(os.path.realpath(path))
            os.unlink(f"{self.trace}/{name}")
        return sorted(found)


class Agent:
    def __init__(self, port: int) -> None:
        self.port = port
        self.jobs: dict[int, Job] = {}
        self.received = bytearray()
        self.calls = Calls(lambda number, data: self.send(protocol.CALL, number, data))
        self.child_exited, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def send(self, kind: int, job: int, payload: bytes = b"") -> None:
        frame = protocol.pack(kind, job, payload)
        while frame:
            written = os.write(self.port, frame)
            frame = frame[written:]

    def receive(self) -> list[tuple[int, int, bytes]]:
        """A read gives one page at most, and the rest of a frame is always on its way."""
        while data := os.read(self.port, protocol.CHUNK):
            self.received += data
            if frames := protocol.unpack(self.received):
                return frames
        return []

    def start(self, number: int, request: bytes) -> None:
        """A guest may be out of memory or processes, and the agent's end would be a panic."""
        try:
            self.jobs[number] = Job(number, request)
        except OSError as error:
            self.send(protocol.STDERR, number, f"lab: cannot start a command: {error}\n".encode())
            self.send(protocol.EXITED, number, b"126")

    def handle(self, kind: int, number: int, payload: bytes) -> None:
        if kind == protocol.POWER_OFF:
            power_off()
        if kind == protocol.CALL:
            return self.calls.answer(number, payload)
        if kind == protocol.START:
            return self.start(number, payload)
        job = self.jobs.get(number)
        if not job:
            return
        if kind == protocol.STDIN and payload and job.stdin is not None:
            job.input = payload
        elif kind == protocol.STDIN:
            job.close_stdin()
            self.send(protocol.STDIN_TAKEN, number)
        elif kind == protocol.SIGNAL:
            job.kill(int(payload))
        elif kind == protocol.RESIZE and job.stdin is not None:
            fcntl.ioctl(job.stdin, termios.TIOCSWINSZ, payload)
        elif kind == protocol.DISCARD:
            job.close_output(payload[0])
        elif kind == protocol.OUTPUT_TAKEN:
            job.untaken_outputs.discard(payload[0])

    def feed(self, job: Job, stdin: int) -> None:
        try:
            written = os.write(stdin, job.input)
            job.input = job.input[written:]
        except BlockingIOError:
            return
        except OSError:
            job.close_stdin()
        if not job.input:
            self.send(protocol.STDIN_TAKEN, job.number)

    def relay(self, job: Job, kind: int, limit: int) -> None:
        try:
            data = os.read(job.outputs[kind], limit)
        except BlockingIOError:
            return
        except OSError:  # How a terminal says that its other side is closed.
            data = b""
        if data:
            self.send(kind, job.number, data)
            if job.paced:
                job.untaken_outputs.add(kind)
        else:
            job.close_output(kind)

    def reap(self) -> None:
        """Reports the jobs that ended. A child that they left running does not hold them up."""
        os.read(self.child_exited, 4096)
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            for job in [job for job in self.jobs.values() if job.pid == pid and not job.ended]:
                job.ended = True
                job.paced = False
                job.untaken_outputs.clear()
                # A pipe gives all that it holds in one read, and a terminal 4 KiB of its 64.
                for kind in list(job.outputs) * 16:
                    if kind in job.outputs:
                        self.relay(job, kind, 1 << 20)
                job.close_stdin()
                fields = [b"%d" % os.waitstatus_to_exitcode(status), *job.verbs_libraries()]
                self.send(protocol.EXITED, job.number, b"\0".join(fields))

    def step(self) -> None:
        self.jobs = {n: job for n, job in self.jobs.items() if job.outputs or not job.ended}
        outputs = {
            descriptor: (job, kind)
            for job in self.jobs.values()
            for kind, descriptor in job.outputs.items()
            if kind not in job.untaken_outputs
        }
        inputs = {job.stdin: job for job in self.jobs.values() if job.stdin and job.input}
        sources = [self.port, self.child_exited, *outputs, *self.calls.sources()]
        readable, writable = _wait_a_second(sources, [*inputs, *self.calls.sinks()])
        self.calls.serve(readable, writable)
        for descriptor in inputs.keys() & writable:
            self.feed(inputs[descriptor], descriptor)
        for descriptor in outputs.keys() & readable:
            self.relay(*outputs[descriptor], protocol.CHUNK)
        if self.child_exited in readable:
            self.reap()
        if self.port in readable:
            for frame in self.receive():
                self.handle(*frame)


def power_off() -> None:
    """Ends every process first, so that what the model still holds afterwards is a leak."""
    try:
        while True:
            os.kill(-1, signal.SIGKILL)
            os.wait()
    except (ProcessLookupError, ChildProcessError):
        os.execv("/bin/busybox", ["poweroff", "-f"])


def open_port() -> int:
    while True:
        for name in os.listdir("/sys/class/virtio-ports"):
            if os.path.exists(f"/dev/{name}"):
                return os.open(f"/dev/{name}", os.O_RDWR)
        time.sleep(0.05)


def main() -> None:
    # Until its exec, a new command would have Python's handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_NOFILE, _AGENTS_DESCRIPTORS)
    agent = Agent(open_port())
    next_beat = 0.0
    while True:
        if time.monotonic() >= next_beat:
            agent.send(protocol.ALIVE, 0)
            next_beat = time.monotonic() + 1
        agent.step()
