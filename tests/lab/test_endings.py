# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""However a run ends, there is one message, a status that tells why, and nothing left."""

import os
import signal
from types import SimpleNamespace

import pytest
from lab_process import wait_for

from manalab.cluster import Cluster
from manalab.config import Config
from manalab.errors import LabError
from manalab.model import Model
from manalab.paths import CHECKOUT
from manalab.qemu import PCI_ADDRESSES

SLEEPER = ("--", "sh", "-c", "echo started; sleep 1000")
QEMU = "qemu-system-x86_64"


def test_a_timeout_gives_124(lab):
    run = lab("run", "--timeout", "1", "--", "sleep", "1000").finish()
    assert (run.status, run.message) == (124, "the command did not end in 1 s\n")
    run.assert_nothing_is_left()


@pytest.mark.long
def test_ctrl_c_ends_a_running_command(lab):
    run = lab("run", *SLEEPER, start_new_session=True)
    run.await_line(b"started\n")
    assert len(run.helpers()) >= 3
    os.killpg(run.process.pid, signal.SIGINT)
    assert (run.finish().status, run.message) == (130, "stopped by SIGINT\n")
    run.assert_nothing_is_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_boot(lab, number):
    run = lab("run", *SLEEPER, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    run.helper(QEMU)
    run.process.send_signal(number)
    assert (run.finish().status, run.message) == (128 + number, f"stopped by {number.name}\n")
    run.assert_nothing_is_left()


def test_a_lab_that_is_killed_outright_takes_its_processes_along(lab):
    run = lab("run", *SLEEPER)
    wait_for(lambda: any(f"{QEMU}\0" in line and "setpriv" not in line
                         for line in run.helpers().values()), "QEMU's start")  # fmt: skip
    run.process.kill()
    wait_for(lambda: not run.helpers(), "the end of the lab's processes")


@pytest.mark.parametrize("during", ["boot", pytest.param("command", marks=pytest.mark.long)])
def test_a_dead_model_is_named(lab, during):
    run = lab("run", *SLEEPER)
    run.helper(QEMU)
    if during == "command":
        run.await_line(b"started\n")
    os.kill(run.helper("manasim"), signal.SIGKILL)
    assert (run.finish().status, run.message) == (125, "the model was killed by SIGKILL\n")
    run.assert_nothing_is_left()


@pytest.mark.parametrize("guest_follows", [False, True])
@pytest.mark.parametrize("looks_before_death", [0, 1, 2])
def test_a_model_that_dies_between_two_looks_is_named(tmp_path, looks_before_death, guest_follows):
    statuses = iter([None] * looks_before_death)
    process = SimpleNamespace(poll=lambda: next(statuses, -signal.SIGKILL))

    def check_guest():
        if guest_follows:
            raise LabError("the guest stopped unexpectedly")

    cluster = Cluster(Config(), tmp_path, Model(process, tmp_path, Config()))
    cluster.model.log.touch()
    cluster.machines = [SimpleNamespace(killed=False, check=check_guest, stops_within=bool)]
    with pytest.raises(LabError, match="the model was killed by SIGKILL"):
        for _ in range(2):
            cluster.check()


def test_a_hung_guest_is_named(lab):
    run = lab("run", *SLEEPER, env={"LAB_PATIENCE": "3"})
    os.kill(run.helper(QEMU), signal.SIGSTOP)
    assert run.finish().status == 125
    assert run.message.startswith("the guest hung: no answer for 3 s")
    run.assert_nothing_is_left()


@pytest.mark.long
def test_a_kernel_panic_is_quoted(lab):
    run = lab("run", "--", "sh", "-c", "echo c >/proc/sysrq-trigger").finish()
    assert run.status == 125
    assert run.message.startswith("the guest stopped unexpectedly")
    assert "Kernel panic" in run.message
    run.assert_nothing_is_left()


def test_a_violation_and_a_leak_fail_a_command_that_succeeded(lab):
    misdeeds = [PCI_ADDRESSES[1], "create_pd", "overfill_receive_queue"]
    program = ["python3", "-BS", CHECKOUT / "tests/guest/programs/break_the_rules.py", *misdeeds]
    run = lab("run", "--env", f"PYTHONPATH={CHECKOUT}/tests/manasim", "--", *program).finish()
    assert run.status == 123, run.stderr
    heading, violation, leak = (line.strip() for line in run.message.splitlines()[:3])
    assert f"lab: referee: {violation}\n" in run.stderr.decode()
    assert heading == "the model's referee reported:"
    assert violation.startswith("adapter 1: violation: ring-overfilled: ")
    assert leak.startswith("adapter 1: leak: PD ")
    run.assert_nothing_is_left()
