# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The frames that the lab and its agent exchange over a virtio serial port.

A frame is a kind (1 byte), a job's number (4), a length (4) and that many bytes. Lists of strings
are joined by NUL, the one byte that no argument can hold.
"""

CHUNK = 32768

# To the agent.
START = 1  # mode, directory, number of variables, the variables, the arguments
STDIN = 2  # at most CHUNK bytes, and one frame at a time; no bytes for the end of the input
SIGNAL = 3  # a number, for the job's process group
RESIZE = 4  # a struct winsize
DISCARD = 5  # the kind of an output that nobody reads any longer
POWER_OFF = 6
OUTPUT_TAKEN = 7  # the kind of a paced job's output, of which the next frame may now be sent

# From the agent.
ALIVE = 16  # every second
STDOUT = 17
STDERR = 18
STDIN_TAKEN = 19
EXITED = 20  # the status, or minus the signal, then the libraries that a traced job loaded

# Either way: bytes of the connection of a labctl, which the number names; no bytes for its end.
# They are frames too. labctl sends START with its own arguments, and is answered like a paced job.
CALL = 32
CALL_SOCKET = "/run/lab/agent.sock"

# A job's modes.
PIPES = b"pipes"
TRACED = b"traced"  # by LD_DEBUG, into TRACES
TERMINAL = b"terminal"
PACED = b"paced"  # so that a slow reader in another guest holds up this job alone

TRACES = "/run/lab/trace"

_HEADER = 9


def pack(kind: int, job: int, payload: bytes = b"") -> bytes:
    return bytes([kind]) + job.to_bytes(4, "little") + len(payload).to_bytes(4, "little") + payload


def pack_request(
    mode: bytes, directory: bytes, environment: dict[bytes, bytes], argv: list[bytes]
) -> bytes:
    """The payload of START."""
    variables = [name + b"=" + value for name, value in environment.items()]
    return b"\0".join([mode, directory, b"%d" % len(variables), *variables, *argv])


def unpack_request(payload: bytes) -> tuple[bytes, bytes, dict[bytes, bytes], list[bytes]]:
    mode, directory, count, *rest = payload.split(b"\0")
    variables = int(count)
    entries = (entry.partition(b"=") for entry in rest[:variables])
    return mode, directory, {name: value for name, _, value in entries}, rest[variables:]


def unpack(buffer: bytearray) -> list[tuple[int, int, bytes]]:
    """Removes the whole frames from the front of the buffer, and returns them."""
    frames = []
    while len(buffer) >= _HEADER:
        end = _HEADER + int.from_bytes(buffer[5:_HEADER], "little")
        if len(buffer) < end:
            break
        job = int.from_bytes(buffer[1:5], "little")
        frames.append((buffer[0], job, bytes(buffer[_HEADER:end])))
        del buffer[:end]
    return frames
