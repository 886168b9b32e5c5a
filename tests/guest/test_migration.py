# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""QEMU's live migration over RDMA, of a tiny machine that runs inside the guest."""

import json
import random
import time

import pytest
from comparison import expect_a_report

from manalab.harness.command import DEADLINE

pytestmark = pytest.mark.long

PORT = 4444
URI = f"rdma:192.0.2.2:{PORT}"
MEMORY = 16 << 20
DATA_ADDRESS, DATA = 1 << 20, random.Random(1).randbytes(4 << 20)
COUNTER_ADDRESS = 0x1000
# The machine's firmware counts for ever. A PC starts in its last 16 bytes, which here say:
# again: incl 0x1000; jmp again
FIRMWARE = bytes(0xFFF0) + bytes.fromhex("66ff060010 ebf9").ljust(16, b"\0")


class InnerMachine:
    def __init__(self, guest, node, *options):
        self.directory = guest.directory
        self.qemu = guest.start([
            "qemu-system-x86_64", "-machine", "pc", "-accel", "tcg,tb-size=8", "-m", f"{MEMORY}B",
            "-nodefaults", "-display", "none", "-bios", "firmware", "-qmp", "stdio", *options,
        ], node=node)
        self.ask("qmp_capabilities")

    def ask(self, command, **arguments):
        self.qemu.write(json.dumps({"execute": command, "arguments": arguments}) + "\n")
        answer = json.loads(self.qemu.expect(r'(\{"(return|error)".*)\n')[1])
        assert "return" in answer, self.qemu
        return answer["return"]

    def memory(self, start=0, size=MEMORY):
        self.ask("pmemsave", val=start, size=size, filename="memory")
        return (self.directory / "memory").read_bytes()

    def count(self):
        return int.from_bytes(self.memory(COUNTER_ADDRESS, 4), "little")

    def wait_until(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < deadline, self.qemu
            time.sleep(0.5)

    def await_migration(self):
        self.wait_until(lambda: self.ask("query-migrate").get("status") in ("completed", "failed"))
        outcome = self.ask("query-migrate")
        assert outcome["status"] == "completed", outcome

    def quit(self):
        self.qemu.write('{"execute": "quit"}\n')
        return self.qemu.wait()


def start_migration(guest, pin_all):
    (guest.directory / "firmware").write_bytes(FIRMWARE)
    (guest.directory / "data").write_bytes(DATA)
    target = InnerMachine(guest, 2, "-S", "-incoming", URI)
    source = InnerMachine(guest, 1, "-device", f"loader,file=data,addr={DATA_ADDRESS},force-raw=on")
    guest.wait_for_listener(target.qemu, PORT, node=2, rdma_cm=True)
    source.wait_until(source.count)

    source.ask("migrate-set-capabilities",
               capabilities=[{"capability": "rdma-pin-all", "state": pin_all}])
    source.ask("migrate", uri=URI)
    return source, target


@pytest.mark.parametrize("pin_all", [False, True], ids=["on_demand", "pin_all"])
def test_a_running_machine_arrives_with_all_of_its_memory_and_runs_on(guest, pin_all):
    before = guest.counters()["adapters"][1]["rc_rx_bytes"]
    source, target = start_migration(guest, pin_all)
    source.await_migration()
    target.await_migration()
    arrived = target.memory()
    assert arrived == source.memory()
    assert arrived[DATA_ADDRESS:].startswith(DATA)
    assert guest.counters()["adapters"][1]["rc_rx_bytes"] - before >= len(DATA)

    target.ask("cont")
    target.wait_until(lambda: target.count() > source.count())
    assert source.quit().provider == target.quit().provider == "ours"


@pytest.mark.guest(provider="stock", allow=("cq-index-ahead",))
def test_stock_arms_cqs_ahead_of_the_adapter_during_a_migration(guest):
    """The model drops such an arm, so whether the migration ends depends on timing."""
    start_migration(guest, pin_all=False)
    expect_a_report(guest, "cq-index-ahead")
