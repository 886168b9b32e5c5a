# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""./lab run --nodes, from outside. tests/guest/test_labctl.py has the details of labctl."""

import contextlib
import json
import os
import shutil
import signal
import types

import pytest
from lab_process import Lab

from manalab.paths import CHECKOUT
from manalab.qemu import PCI_ADDRESSES

SCRIPT = r"""
reach() { ping -c1 -W"$1" node2 >/dev/null; echo $? >>pings; }
identity='hostname; cat /proc/sys/kernel/random/boot_id /sys/class/infiniband/mana_*/ports/1/gids/1'
sh -c "$identity" >identity
echo in | labctl on 2 -- sh -c "($identity) >>identity; cat; echo \"\$1\" >&2; exit 7" sh 'a  $b' \
    >out 2>err
echo $? >status
labctl partition 2; reach 1
labctl heal; ip neighbour flush all; reach 30
labctl on 3 -- true 2>refusal; echo $? >>refusal
labctl counters >counters
labctl kill 2 && reach 1
"""
SLEEPER = ("--", "sh", "-c", "labctl on 2 -- sh -c 'echo started; sleep 1000'")


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    """One boot, which the tests below look at from several sides."""
    scratch = tmp_path_factory.mktemp("nodes")
    lab = Lab(scratch, ["run", "--nodes=2", "--timeout=600", "--", "sh", "-c", SCRIPT])
    with contextlib.closing(lab):
        lab.finish()
    return types.SimpleNamespace(lab=lab, read=lambda name: (scratch / name).read_text())


def test_each_node_has_its_own_name_kernel_and_one_adapter(once):
    first, boot, gid, second, other_boot, other_gid = once.read("identity").split()
    assert (first, second) == ("node1", "node2")
    assert boot != other_boot
    assert (gid[-9:], other_gid[-9:]) == ("c000:0201", "c000:0202")


def test_arguments_streams_and_status_pass_to_another_node(once):
    assert [once.read(name) for name in ("out", "err", "status")] == ["in\n", "a  $b\n", "7\n"]


def test_a_node_is_unreachable_when_partitioned_or_killed_and_reachable_when_healed(once):
    assert once.read("pings").split() == ["1", "0", "1"]
    counters = json.loads(once.read("counters"))
    assert list(counters["nodes"]) == ["1", "2"] and counters["switch"]["partitioned"] > 0


def test_an_unknown_node_is_named(once):
    assert once.read("refusal") == "labctl: there is no node 3: the last is 2\n2\n"


def test_a_killed_node_is_no_failure_and_nothing_is_left(once):
    assert once.lab.status == 0, once.lab.stderr
    once.lab.assert_nothing_is_left()


@pytest.mark.long
@pytest.mark.parametrize("nodes", [1, 8])
def test_mpirun_reaches_every_node_by_itself(lab, nodes):
    names = [f"node{number}" for number in range(1, nodes + 1)]
    mpirun = ("mpirun", "--host", ",".join(names), "hostname")
    run = lab("run", f"--nodes={nodes}", "--memory=512", "--timeout=600", "--", *mpirun,
              env={"LAB_PATIENCE": "600"}).finish()  # fmt: skip
    assert (run.status, sorted(run.stdout.decode().split())) == (0, names), run.stderr


@pytest.mark.long
@pytest.mark.parametrize("ending, status, message", [
    ("ctrl-c", 130, "stopped by SIGINT"),
    ("timeout", 124, "the command did not end in 10 s"),
    ("dead-node", 125, "node 2 stopped unexpectedly"),
])  # fmt: skip
def test_an_early_end_is_named_and_leaves_nothing(lab, ending, status, message):
    timeout = "--timeout=10" if ending == "timeout" else "--timeout=600"
    run = lab("run", "--nodes=2", timeout, *SLEEPER, start_new_session=True)
    run.await_line(b"started\n")
    if ending == "ctrl-c":
        os.killpg(run.process.pid, signal.SIGINT)
    elif ending == "dead-node":
        (qemu,) = (pid for pid, line in run.helpers().items() if "../adapter1.sock" in line)
        os.kill(qemu, signal.SIGKILL)
    assert run.finish().status == status
    assert run.message.startswith(message)
    run.assert_nothing_is_left()


@pytest.mark.long
def test_a_violation_is_told_at_once_with_its_node(lab):
    breaker = ["python3", "-BS", CHECKOUT / "tests/guest/programs/break_the_rules.py"]
    script = ["sh", "-c", 'labctl on 2 -- "$@"; read go', "sh"]
    run = lab("run", "--nodes=2", "--timeout=600", f"--env=PYTHONPATH={CHECKOUT}/tests/manasim",
              "--", *script, *breaker, PCI_ADDRESSES[0], "overfill_receive_queue")  # fmt: skip
    while not (line := run.process.stderr.readline()).startswith(b"lab: referee: "):
        assert line
    assert line.startswith(b"lab: referee: node 2, adapter 1: violation: ring-overfilled: ")
    assert run.finish(b"\n").status == 123


@pytest.mark.long
def test_the_example_of_a_failover_test_passes(lab, tmp_path):
    shutil.copy(CHECKOUT / "examples/failover.sh", tmp_path)
    run = lab("run", "--nodes", "3", "--timeout", "600", "--", "sh", "failover.sh").finish()
    assert run.status == 0, run.stderr
    assert run.stdout.decode().splitlines() == [f"node {node} answered" for node in (2, 3, 2, 3)]


@pytest.mark.long
def test_a_module_is_loaded_on_every_node(lab):
    netem = "labctl on 2 -- sh -c 'ls -d /sys/module/sch_netem && tc qdisc add dev lo root netem'"
    run = lab("run", "--nodes=2", "--module=sch-netem", "--", "sh", "-c", netem).finish()
    assert (run.status, run.stdout) == (0, b"/sys/module/sch_netem\n"), run.stderr


@pytest.mark.long
def test_a_module_that_the_kernel_lacks_is_named(lab):
    run = lab("run", "--module=no_such_thing", "true").finish()
    assert run.status == 2
    assert run.message.endswith("has no module no_such_thing\n")
