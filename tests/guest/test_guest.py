# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The default guest is as documented, and the harness keeps its promises."""

import signal
import time

import pytest

PYVERBS_DEVICES = """
from pyverbs.device import get_device_list
print(*(device.name.decode() for device in get_device_list()))
"""


@pytest.mark.quick_on_each("kernel")
def test_the_kernel_is_of_the_series_asked_for(guest, kernel):
    assert guest.run("uname -r").stdout.startswith(f"{kernel}.")


@pytest.mark.parametrize("adapter", [0, 1])
@pytest.mark.quick_on_each("kernel")
def test_gid_1_is_the_ipv4_address(guest, kernel, adapter):
    gid = guest.run(f"cat /sys/class/infiniband/mana_{adapter}/ports/1/gids/1", peer=adapter == 1)
    assert gid.stdout == f"0000:0000:0000:0000:0000:ffff:c000:020{adapter + 1}\n"


@pytest.mark.quick_on_each("kernel")
def test_the_adapters_are_in_slots_at_the_documented_addresses(guest, kernel):
    devices = guest.run("cd /sys/class/infiniband; readlink mana_0/device mana_1/device").stdout
    assert [path[-12:] for path in devices.split()] == ["0000:00:03.0", "0000:00:04.0"]
    slots = guest.run("cat /sys/bus/pci/slots/*/address").stdout
    assert slots.split() == ["0000:00:03", "0000:00:04"]


def test_there_is_no_route_out(guest):
    for peer in (False, True):
        routes = guest.run("ip route show", peer=peer).stdout.splitlines()
        assert [route.split()[0] for route in routes] == ["192.0.2.0/24"]


def test_debians_tools_are_there(guest):
    guest.run("for tool in ibv_rc_pingpong rping rdma dpdk-testpmd; do which $tool || exit; done")
    assert "mana_0" in guest.run(["python3", "-c", PYVERBS_DEVICES]).stdout.split()


@pytest.mark.quick_on_each("provider", "rdma_core")
def test_the_chosen_libraries_answer(guest, provider, rdma_core):
    result = guest.run(["ibv_devinfo", "-d", "mana_0"])
    assert (result.provider, result.rdma_core) == (provider, rdma_core)


def test_a_command_that_loads_the_wrong_provider_fails(guest):
    with pytest.raises(AssertionError, match="the wrong libraries answered"):
        guest.run("LD_LIBRARY_PATH=/run/lab/stock ibv_devinfo", provider="ours")


@pytest.mark.parametrize("program", ["ib_write_bw", "fi_info", "dpdk-testpmd", "ucx_info"])
def test_debians_programs_link_on_the_newer_rdma_core(guest, program):
    result = guest.run(f"ldd -r $(command -v {program})", rdma_core="65.0", trace=False)
    assert "not found" not in result.stdout + result.stderr
    assert "undefined symbol" not in result.stdout + result.stderr


def test_a_command_in_the_background_can_be_talked_to_and_killed(guest):
    echo = guest.start(["cat"])
    echo.write("one\n")
    assert echo.expect(r"o(\w+)")[1] == "ne"
    echo.kill()
    assert echo.wait(check=False).status == -9


def test_a_signal_reaches_a_command_that_has_only_just_started(guest):
    for _ in range(20):
        sleeper = guest.start(["sleep", "1000"], trace=False)
        sleeper.kill(signal.SIGINT)
        result = sleeper.wait(60, check=False)
        assert (result.status, result.stderr) == (-signal.SIGINT, "")


def test_a_command_past_its_deadline_fails(guest):
    with pytest.raises(AssertionError, match="did not end in 0.1 s"):
        guest.run("sleep 1000", timeout=0.1)


def test_the_host_and_the_guest_share_the_working_directory(guest):
    (guest.directory / "question").write_text("ping")
    guest.run("tr i o <question >answer")
    assert (guest.directory / "answer").read_text() == "pong"


def test_the_rxe_peer_reaches_the_second_adapter(guest, kernel):
    guest.add_rxe()
    assert "PORT_ACTIVE" in guest.run(["ibv_devinfo", "-d", "rxe_0"]).stdout
    guest.run(["ping", "-c1", "-W30", guest.RXE_ADDRESS], peer=True)


def test_the_guests_clock_keeps_the_hosts_pace(guest, kernel):
    """The host reads its clock before and after the guest does, so no delay can fail this."""
    clock = guest.start("while read -r _; do read -r now _ </proc/uptime; echo $now; done")

    def read():
        before = time.monotonic()
        clock.write("\n")
        return before, float(clock.expect(r"(.+)\n")[1]), time.monotonic()

    read()
    earliest_start, start, latest_start = read()
    guest.run("sleep 0.5")
    earliest_end, end, latest_end = read()
    assert 0.9 * (earliest_end - latest_start) < end - start < 1.1 * (latest_end - earliest_start)
