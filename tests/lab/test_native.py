# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""./lab run --native: a user's own program on the host, with no guest."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest
from lab_process import DEADLINE, wait_for

from manalab import host, native, stack

# Each process stays in TMPDIR, where Lab.helpers() looks.
WITH_A_DAEMON = 'cd "$TMPDIR"; (setsid sleep 1000 &); sleep 1000 & echo started; '
LOADED = "LD_DEBUG=files ./crowd 2 2>&1 | grep -o 'init: .*libmana-rdmav.*'"
# As on a busy machine, the lab gets no time between the start of a shell and the file "go".
STALL = """
import os, subprocess, time

class Stalling(subprocess.Popen):
    def __init__(self, argv, **options):
        super().__init__(argv, **options)
        while "sh" in argv and not os.path.exists("go"):
            time.sleep(0.01)

subprocess.Popen = Stalling
"""


def compile_crowd(program, *flags):
    libraries = stack.libdir(stack.Stack())
    subprocess.run([
        "gcc", "-g", *flags, "-o", program, Path(__file__).with_name("native_crowd.c"),
        f"-I{libraries}/../include", f"-L{libraries}", "-libverbs",
    ], check=True)  # fmt: skip
    return program


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return compile_crowd(tmp_path_factory.mktemp("native") / "crowd")


@pytest.fixture
def stalled(tmp_path):
    """The environment for a lab that stalls."""
    (tmp_path / "sitecustomize.py").write_text(STALL)
    return {"PYTHONPATH": str(tmp_path)}


@pytest.fixture
def run(lab, crowd, tmp_path):
    """run("--set a=b", "./crowd", "2") starts the lab."""
    (tmp_path / "crowd").symlink_to(crowd)
    return lambda options, *argv, **more: lab(
        "run", "--native", "--timeout=120", *options.split(), "--", *argv, **more
    )


def test_one_process_holds_ten_thousand_qps(run):
    done = run("", "./crowd", "10000").finish()
    assert (done.status, done.stdout) == (0, b"10000 QPs\n"), done.stderr


def test_arguments_streams_variables_and_status_pass_through(run):
    script = 'cat; printf "%s|" "$@" "$GIVEN" "$KEPT" >&2; exit 42'
    done = run("--env GIVEN=a", "sh", "-c", script, "sh", "", "$x y", "--", env={"KEPT": "b"})
    assert (done.finish(b"\0\xff").status, done.stdout) == (42, b"\0\xff")
    assert done.stderr.endswith(b"|$x y|--|a|b|")
    done.assert_nothing_is_left()


def test_a_crash_and_a_missing_command_give_the_shells_status(run):
    assert run("", "./crowd", "2", "crash").finish().status == 128 + signal.SIGSEGV
    assert run("", "no-such-program").finish().status == 127


def test_a_failure_is_seen_though_the_caller_ignores_sigchld(run):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    assert run("", "sh", "-c", "exit 7", preexec_fn=ignore).finish().status == 7


def test_a_thread_may_block_every_signal(run):
    assert run("", "./crowd", "2", "masked").finish().status == 0


@pytest.mark.parametrize("provider", ["ours", pytest.param("stock", marks=pytest.mark.long)])
def test_the_provider_can_be_chosen(run, provider):
    done = run(f"--provider {provider}", "sh", "-ec", f"./crowd 2; {LOADED}").finish()
    assert done.status == 0, done.stderr
    assert f"init: {stack.libdir(stack.Stack(provider))}/libmana-" in done.stdout.decode()


@pytest.mark.long
@pytest.mark.parametrize("series", native.KERNELS)
def test_the_kernel_can_be_chosen(run, series):
    """Stock passes on what the kernel says."""
    done = run(f"--kernel {series} --provider stock", "./crowd", "0", "describe").finish()
    assert done.status == 0, done.stderr
    assert (b"vendor 0x1414" in done.stdout) == (series != "6.12")
    assert (b"messages of 0 bytes" in done.stdout) == series.startswith("6.")


def test_a_setting_reaches_the_adapter_that_it_names(run):
    assert run("--set 1:max-queues=4,max-pds=9", "./crowd", "8").finish().status == 0
    done = run("--set 0:max-pds=9,max-queues=4", "./crowd", "8").finish()
    assert done.status == 1 and b"qps[i]" in done.stderr


def test_rc_between_the_adapters_outlasts_a_bad_network(run):
    options = "--loss 5 --duplicate 20 --reorder 20 --corrupt 5 --delay 300 --seed 1"
    done = run(options, "./crowd", "60", "two-adapters").finish()
    assert (done.status, done.stdout) == (0, b"60 QPs\n"), done.stderr


@pytest.mark.parametrize("option", [
    "--loss=100",
    "--partition=1",
    *(pytest.param(each, marks=pytest.mark.long)
      for each in ("--corrupt=100", "--delay=5000000", "--partition=0,2")),
])  # fmt: skip
def test_a_network_that_is_too_bad_stops_rc_between_the_adapters(run, option):
    done = run(option, "./crowd", "2", "two-adapters").finish()
    assert done.status == 1 and b"transport retry counter exceeded" in done.stderr


def test_a_violation_is_told_at_once_and_fails_a_command_that_hides_it(run):
    running = run("", "sh", "-c", "./crowd 2 bad-key >/dev/null 2>&1; read go; true")
    while not (line := running.process.stderr.readline()).startswith(b"lab: referee: "):
        assert line
    assert line.startswith(b"lab: referee: violation: memory-key: ")
    assert running.finish(b"\n").status == 123
    assert running.message.startswith("the model's referee reported:\n    violation: memory-key")


def test_a_rule_can_be_allowed(run):
    assert run("--allow memory-key", "./crowd", "2", "bad-key").finish().status == 0


@pytest.mark.parametrize("ending, status", [("exit", 0), ("timeout", 124), ("signal", 130)])
def test_no_process_is_left_not_even_a_daemon(run, stalled, tmp_path, ending, status):
    script = WITH_A_DAEMON + ("" if ending == "exit" else "wait")
    running = run("--timeout 1" if ending == "timeout" else "", "sh", "-c", script, env=stalled)
    running.await_line(b"started\n")
    (tmp_path / "go").touch()  # The timeout counts from here.
    if ending == "signal":
        wait_for(lambda: len(running.helpers()) == 3, "the start of both sleepers")
        running.process.send_signal(signal.SIGINT)
    assert running.finish().status == status
    running.assert_nothing_is_left()


def test_a_daemon_that_has_ended_is_gone_while_the_command_still_runs(run):
    script = "daemon=$(sleep 0.1 & echo $!); while kill -0 $daemon; do sleep 0.1; done"
    assert run("", "sh", "-c", script).finish().status == 0


@pytest.mark.parametrize("pace", ["prompt", "stalled"])
def test_the_terminals_ctrl_c_is_the_commands_to_handle(run, stalled, tmp_path, pace):
    keyboard, terminal = pty.openpty()
    # It spins, as a signal that comes just before a read would wait for the read to end.
    script = 'trap "echo caught; c=1" INT; echo started; until [ $c ]; do :; done; read n; exit $n'
    environment = stalled if pace == "stalled" else {}
    running = run("", "sh", "-c", script, stdin=terminal, env=environment,
                  preexec_fn=lambda: os.login_tty(os.dup(terminal)))  # fmt: skip

    def await_text(text):
        screen = b""
        while text not in screen:
            screen += os.read(keyboard, 4096)

    os.close(terminal)
    await_text(b"started")
    os.write(keyboard, b"\x03")
    await_text(b"caught")
    (tmp_path / "go").touch()
    os.write(keyboard, b"7\n")
    assert running.process.wait(DEADLINE) == 7
    os.close(keyboard)


def test_the_command_inherits_the_callers_blocked_signals_and_no_others(run):
    def block_one():
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1])

    done = run("", "grep", "SigBlk", "/proc/self/status", preexec_fn=block_one).finish()
    assert int(done.stdout.split()[1], 16) == 1 << (signal.SIGUSR1 - 1)


def test_a_program_under_asan_runs(run, tmp_path):
    done = run("", compile_crowd(tmp_path / "asan", "-fsanitize=address"), "4").finish()
    assert (done.status, done.stdout) == (0, b"4 QPs\n"), done.stderr


@pytest.mark.long
def test_valgrind_finds_nothing(run):
    host.require(["valgrind"])
    done = run("", "valgrind", "-q", "--error-exitcode=9", "./crowd", "40").finish()
    assert (done.status, done.stdout) == (0, b"40 QPs\n"), done.stderr


@pytest.mark.long
def test_gdb_passes_the_doorbells_and_stops_at_a_crash(run):
    host.require(["gdb"])
    gdb = ("gdb", "-nx", "-batch", "-ex", "run", "-ex", "backtrace", "--args")
    output = run("", *gdb, "./crowd", "4", "crash").finish().stdout.decode()
    assert re.findall(r"received signal (\w+)", output) == ["SIGSEGV"]
    assert " in main " in output
