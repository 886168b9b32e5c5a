# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Documentation/troubleshooting.md quotes the words that users see."""

import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
PAGE = (CHECKOUT / "Documentation/troubleshooting.md").read_text()
# Any user may write the log, and it is shown when the shell exits.
LOG = (
    "export VERBS_LOG_LEVEL=1 VERBS_LOG_FILE=$(mktemp -p /run); chmod 666 $VERBS_LOG_FILE; "
    "trap 'cat $VERBS_LOG_FILE' EXIT;"
)
TESTPMD = "dpdk-testpmd --no-huge -m 96 --no-shconf -a 0000:00:03.0 -- --total-num-mbufs=4096"
MISTAKES = {
    "no-provider": (
        "env -u LD_LIBRARY_PATH IBV_SHOW_WARNINGS=1 ibv_devinfo",
        "libibverbs: Warning: couldn't load driver 'libmana-rdmav34.so'",
        "libibverbs: Warning: no userspace device-specific driver found for mana_0",
        "No IB devices found",
    ),
    "ud": (
        f"{LOG} ibv_ud_pingpong -d mana_0 -g 1",
        "Couldn't create QP",
        "UD needs a mana_ib module",
    ),
    "no-gid": (
        f"{LOG} ibv_rc_pingpong -d mana_1 & sleep 1; while kill -0 $!; "
        "do ibv_rc_pingpong -d mana_0 127.0.0.1; done",
        "Failed to modify QP to RTR",
        "RoCE needs a GID, not a LID",
    ),
    "empty-gid": (
        f"{LOG} ibv_rc_pingpong -d mana_1 -g 7 & sleep 1; while kill -0 $!; "
        "do ibv_rc_pingpong -d mana_0 -g 1 127.0.0.1; done",
        "ibv_modify_qp failed (No data available): port 1 has no GID 7",
        "1 is ::ffff:192.0.2.2",
    ),
    "locked-memory": (
        f"{LOG} ulimit -l 8; setpriv --reuid 65534 ibv_rc_pingpong -d mana_0 -g 1 -s 100000",
        "libibverbs: Warning: RLIMIT_MEMLOCK is",
        "Couldn't register MR",
        "KiB of locked memory",
    ),
    "netdev-up": (
        f"{LOG} {TESTPMD}",
        "failed to start tx queues -16",
        "Fail to start port 0: Device or resource busy",
        "the kernel refused",
    ),
}


@pytest.mark.parametrize("section, sources", [
    ("The provider's log", "providers/mana/**/*.[ch]"),
    ("The lab", "manalab/*.py"),
])
def test_each_of_our_messages_is_in_the_source(section, sources):
    table = PAGE.partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    messages = re.findall(r"`(.*?)`", " ".join(re.findall(r"(?m)^\| (`.*?) \|", table)))
    text = "".join(file.read_text() for file in CHECKOUT.glob(sources))
    assert messages and [each for each in messages if each not in text] == []


@pytest.mark.long
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gives_the_words_on_the_page(guest, name):
    line, *messages = MISTAKES[name]
    result = guest.run(line, check=False)
    for message in messages:
        assert message in result.stdout + result.stderr and message in PAGE


@pytest.mark.long
def test_a_connection_of_rdma_cm_and_its_disconnect_log_nothing(guest):
    result = guest.run(
        f"{LOG} rping -s -C 3 >&2 & until rping -c -a 192.0.2.1 -C 3 >&2; do sleep 1; done; wait $!"
    )
    assert "DISCONNECT EVENT" in result.stderr and result.stdout == ""
