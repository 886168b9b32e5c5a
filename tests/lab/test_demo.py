# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The README's first command."""

import re


def test_the_demo_shows_the_adapter_dpdk_and_rdma_on_our_provider(lab):
    run = lab("demo").finish()
    output = run.stdout.decode()
    assert run.status == 0, output + run.stderr.decode()
    assert "PORT_ACTIVE" in output
    assert re.search(r"Answered by .*/libmana-rdmav34\.so -> libmana\.so\.1\.100\.", output)
    assert int(re.findall(r"RX-packets: (\d+)", output)[-1]) >= 2048
    assert "2048 frames were sent from eth1, and each came back unchanged" in output
    assert "1000 iters in" in output
    assert "RDMA_Write BW Test" in output
