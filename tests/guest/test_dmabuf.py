# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An MR of a dma-buf that the kernel itself exports. The stand-in takes any file for one."""

import pytest

from rdma_pairs import IPV4_GID, start_linked


@pytest.mark.parametrize("kernel", ["7.3", "6.17"])  # Linux 6.12 has no such MRs.
def test_a_write_arrives_in_the_registered_part_of_a_dmabuf(guest, kernel):
    ends = start_linked(guest, "rc_dmabuf.c", ("mana_1", IPV4_GID), ("mana_0", IPV4_GID))
    for end, other in zip(ends, reversed(ends)):
        other.write(end.expect(r"key (.*\n)")[1])
    for end in ends:
        end.expect("arrived\n")
    for end in ends:
        end.close_stdin()
    assert [end.wait().provider for end in ends] == ["ours"] * 2
