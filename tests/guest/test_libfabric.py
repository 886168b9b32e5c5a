# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""libfabric's own tools, on its verbs provider and on the reliable datagrams built over that."""

import re

import pytest
from comparison import cases, expect_a_send_with_key_0, on_each_stock, run_pair, start_pair
from rdma_pairs import with_devices

ENDPOINTS = {"verbs": "msg", "verbs;ofi_rxm": "rdm"}
ROUNDS = 2
MIB = 1 << 20


def pingpong(fabric, size, payload):
    line = f"fi_pingpong -p {fabric} -e {ENDPOINTS[fabric]} -c -I {ROUNDS} -S {size}"
    return with_devices(line, 2 * ROUNDS * payload, port=47592)


def acknowledged_sizes(result):
    return re.findall(rf"(?m)^(\S+) +{ROUNDS} +={ROUNDS} ", result.stdout)


def check_listing(guest):
    result = guest.run(["fi_info", "-p", "verbs", "-d", "mana_0"])
    assert result.provider == guest.provider
    listed = re.findall(r"provider: (\S+)\n.*\n +domain: mana_0\n", result.stdout)
    assert set(listed) == set(ENDPOINTS)


@pytest.mark.long
def test_fi_info_lists_the_adapter(guest):
    check_listing(guest)


@pytest.mark.parametrize("fabric", cases(ENDPOINTS, quick=["verbs"]))
def test_fi_pingpong_checks_every_size_from_1_byte_to_beyond_1_mib(guest, fabric):
    for result in run_pair(guest, pingpong(fabric, "all", payload=2 * MIB)):
        assert {"1", "64", "1k", "64k", "1m"} < set(acknowledged_sizes(result))


@on_each_stock
def test_stock_is_listed_too(guest, rdma_core):
    check_listing(guest)


@on_each_stock
@pytest.mark.parametrize("fabric", ENDPOINTS)
def test_stock_loses_a_message_of_1_byte(guest, rdma_core, fabric):
    start_pair(guest, pingpong(fabric, 1, payload=1))
    expect_a_send_with_key_0(guest)
