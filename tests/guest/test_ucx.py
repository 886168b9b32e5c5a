# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""UCX, Open MPI and MPICH over RC between two nodes, with the settings that the packages ship."""

import re

import pytest
from mpi_jobs import WITH_MPICH, check_operations, mpich, open_mpi
from rdma_pairs import SERVER_ADDRESS, received

from manalab.paths import CHECKOUT

pytestmark = [
    pytest.mark.long,
    pytest.mark.guest(nodes=2, packages=WITH_MPICH),
]

SHIPPED = CHECKOUT / "providers/mana/ucx.env"
SETTINGS = dict(re.findall(r"(?m)^(\w+)=(.*)$", SHIPPED.read_text()))
PAGE = CHECKOUT / "Documentation/srq.md"

each_mpi = pytest.mark.parametrize("mpi", [open_mpi, mpich])


@each_mpi
@pytest.mark.parametrize("kernel", ["7.3", "6.17"])
@pytest.mark.parametrize("loss", [0, 1])
def test_mpi_moves_every_byte_over_rc(guest, kernel, mpi, loss):
    guest.impair(loss=loss)
    check_operations(guest, mpi, SETTINGS)


@each_mpi
@pytest.mark.guest(settings=("max-cq-entries=2048",))
def test_mpi_runs_where_the_firmware_has_no_cq_as_deep_as_ucx_asks(guest, mpi):
    check_operations(guest, mpi, SETTINGS)


@pytest.mark.parametrize("test", ["tag_bw", "ucp_put_bw", "ucp_get"])
def test_ucx_perftest_goes_over_rc(guest, test):
    """It checks no data, and wants a terminal as its input."""
    rounds, size = 50, 20000
    line = f"exec ucx_perftest -t {test} -n {rounds} -w 1 -s {size} </dev/ptmx"
    before = received(guest)
    server = guest.start(line, node=2, env=SETTINGS)
    guest.wait_for_listener(server, 13337, node=2)
    client = guest.run(f"{line} {SERVER_ADDRESS}", env=SETTINGS)
    assert [client.provider, server.wait().provider] == ["ours", "ours"]
    assert received(guest) - before >= rounds * size


def test_300_endpoints_open_and_close_in_turn(guest):
    program, before = guest.compile("ucx_endpoints.c"), received(guest)
    ends = [
        guest.start([program, role, 300], node=node, env=SETTINGS)
        for node, role in ((1, "client"), (2, "server"))
    ]
    for end in ends:
        output = end.wait(600).stdout
        print(output)
        moved, resident, pinned = map(int, re.search(
            r"300 endpoints moved (\d+) bytes, and left (\d+) KiB resident and (\d+) KiB pinned",
            output).groups())
        assert received(guest) - before >= moved > 0
        assert max(resident, pinned) < 300 * 150


def test_the_manuals_step_gives_a_login_the_settings_and_its_undoing_takes_them(guest):
    lines = [line for line in PAGE.read_text().splitlines() if "sudo " in line]
    turn_on, turn_off = (
        line.replace("sudo ", "").replace("/usr/share/libmana/ucx.env", str(SHIPPED))
        for line in lines
    )

    def at_login():
        variables = dict(re.findall(r"(?m)^(\w+)=(.*)$", guest.run("su -l -c env").stdout))
        return {name: variables[name] for name in variables.keys() & {*SETTINGS, "OWN"}}

    guest.run("printf OWN=kept >/etc/environment")
    try:
        guest.run(turn_on)
        assert at_login() == SETTINGS | {"OWN": "kept"}
        guest.run(turn_off)
        assert guest.run("cat /etc/environment").stdout == "OWN=kept\n"
    finally:
        guest.run(": >/etc/environment")
