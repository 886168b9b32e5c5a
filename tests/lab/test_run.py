# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a command is given, and what it gives back, pass through unchanged."""

import contextlib
import os
import pty
import random
import select
import termios
import types
from pathlib import Path

import pytest
from lab_process import DEADLINE, Lab

from manalab import cluster, contents, machine, tree
from manalab.config import Config
from manalab.errors import LabError

ARGUMENTS = [
    b"", b"two words", b"'", b'"', b"$HOME", b"`id`", b"*", b"\\", b"a\nb", b"--", b"--help",
    b"--kernel", b"-", b"a=b", b"; exit 1", "żółw".encode(), b"\xff\xfe", b"x" * 100_000,
]  # fmt: skip
INPUT = random.Random(1).randbytes(1 << 20)
SCRIPT = r"""
printf '%s\0' "$@" >arguments
pwd >directory
printf '%s|%s' "$GIVEN" "${LAB_TEST_SECRET-unset}" >variables
cat from-host >copy
ping -c1 -W30 peer >/dev/null
sleep 1000 &
cat
printf 'err\0\377\r\n' >&2
exit 42
"""


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    """One boot, which the tests below look at from several sides."""
    scratch = tmp_path_factory.mktemp("run")
    directory = scratch / "a b,c'$d=\n\"e"
    directory.mkdir()
    (directory / "from-host").write_text("visible")
    options = ["--env", "GIVEN=a b=c", "--pcap", "wire.pcap"]
    arguments = ["run", *options, "--", "sh", "-c", SCRIPT, "sh", *ARGUMENTS]
    lab = Lab(scratch, arguments, {"LAB_TEST_SECRET": "1"}, cwd=directory)
    with contextlib.closing(lab):
        lab.finish(INPUT)
    return types.SimpleNamespace(lab=lab, directory=directory)


def test_the_status_is_the_commands_though_its_child_lives_on(once):
    assert once.lab.status == 42, once.lab.stderr


def test_odd_arguments_arrive_as_they_are(once):
    assert (once.directory / "arguments").read_bytes().split(b"\0")[:-1] == ARGUMENTS


def test_input_and_output_are_binary_safe(once):
    assert once.lab.stdout == INPUT


def test_standard_error_is_separate_and_binary_safe(once):
    lines = once.lab.stderr.splitlines(keepends=True)
    assert b"".join(line for line in lines if not line.startswith(b"lab: ")) == b"err\0\377\r\n"


def test_the_working_directory_keeps_its_odd_path_and_is_writable(once):
    assert (once.directory / "directory").read_text() == f"{once.directory}\n"
    assert (once.directory / "copy").read_text() == "visible"
    assert (once.directory / "copy").stat().st_uid == os.geteuid()


def test_only_the_variables_asked_for_reach_the_guest(once):
    assert (once.directory / "variables").read_text() == "a b=c|unset"


def test_the_capture_has_the_frames(once):
    assert bytes([192, 0, 2, 1, 192, 0, 2, 2]) in (once.directory / "wire.pcap").read_bytes()


def test_a_run_leaves_nothing_behind(once):
    once.lab.assert_nothing_is_left()


@pytest.mark.parametrize(
    "release, stock",
    [
        ("56.1", b"/run/lab/stock/libmana-rdmav34.so\n"),
        pytest.param("65.0", b"/stock/lib/libmana-rdmav65.so\n", marks=pytest.mark.long),
    ],
    ids=["56.1", "65.0"],
)
def test_the_options_choose_the_guest_and_a_closed_pipe_ends_the_command(lab, release, stock):
    script = "uname -r; LD_DEBUG=files ibv_devices 2>&1 | grep -o 'init: .*libmana.*'; "
    script += "ls /sys/class/infiniband | xargs; ping -c1 -W1 peer >/dev/null; echo $?; exec yes"
    options = f"--kernel 6.12 --provider stock --rdma-core {release} --rxe --loss 100"
    run = lab("run", *options.split(), "--", "sh", "-c", script)
    kernel, library, devices, ping = (run.process.stdout.readline() for _ in range(4))
    run.process.stdout.close()
    assert run.process.wait(DEADLINE) == 141, run.process.stderr.read()
    assert kernel.startswith(b"6.12.")
    assert library.endswith(stock)
    assert (devices, ping) == (b"mana_0 mana_1 rxe_0\n", b"1\n")


@pytest.mark.long
def test_output_that_cannot_be_written_fails_the_run(lab):
    with open("/dev/full", "wb") as full:
        run = lab("run", "--timeout=600", "--", "echo", "words", stdout=full).finish()
    assert run.status == 125
    assert run.message == "cannot write the command's output: No space left on device\n"


def test_the_cpu_is_emulated_unless_kvm_is_asked_for(lab):
    run = lab("run", "true")
    _, command_line = run.helper_and_command_line("qemu-system-x86_64")
    assert "\0-accel\0tcg\0" in command_line


def test_kvm_is_refused_where_it_cannot_be_used(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(LabError, match="--kvm needs access to /dev/kvm"):
        cluster.boot(Config(kvm=True)).__enter__()


@pytest.mark.long
def test_a_missing_command_gives_the_shells_status_even_from_the_root_directory(lab):
    run = lab("run", "--", "no-such-program", cwd="/").finish()
    assert run.status == 127
    assert "no-such-program" in run.message


@pytest.mark.parametrize(
    "directory, place",
    [
        ("/home/me/work", "/home/me/work"),
        ("/tmp", "/tmp"),
        ("/root", "/root"),
        ("/usr/src/mine", "/usr/src/mine"),
        ("/", "/mnt/host"),
        ("/usr/bin", "/mnt/host/usr/bin"),
        ("/etc", "/mnt/host/etc"),
        ("/sys/class", "/mnt/host/sys/class"),
    ],
)
def test_a_working_directory_never_hides_the_guests_own_files(directory, place):
    assert machine.place_in_guest(Path(directory), tree.ensure(contents.CORE)) == Path(place)


def test_the_shell_has_a_terminal_where_ctrl_c_ends_only_the_foreground_job(lab):
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (33, 111))
    settings = termios.tcgetattr(terminal)
    shell = lab("shell", stdin=terminal, stdout=terminal, stderr=terminal)

    def await_text(text):
        screen = b""
        while text not in screen:
            if select.select([keyboard], [], [], 1)[0]:
                screen += os.read(keyboard, 4096)
            else:
                assert shell.process.poll() is None, screen

    await_text(b"root@lab")
    os.write(keyboard, b"sh -c 'stty size; exec sleep 1000'\r")
    await_text(b"33 111")
    os.write(keyboard, b"\x03")
    await_text(b"root@lab")
    os.write(keyboard, b"exit 7\r")
    assert shell.process.wait(DEADLINE) == 7
    assert termios.tcgetattr(terminal) == settings
    os.close(keyboard)
    os.close(terminal)
