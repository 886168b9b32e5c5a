# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The stand-in for the kernel answers as the real one does."""

import pytest
from comparison import cases

from manalab import cmake
from manalab.contents import KERNELS, UD_KERNEL

# From 7.2 on, a raw QP on mana_N hands the firmware a CQ's ring that it has already taken.
BROKEN_ON_PURPOSE = "bad-command"


@pytest.mark.guest(allow=(BROKEN_ON_PURPOSE,))
@pytest.mark.quick_on_each("kernel")
@pytest.mark.parametrize("kernel", cases([*KERNELS, "7.2", UD_KERNEL], quick=KERNELS))
def test_the_standin_answers_as_the_kernel_does(guest, kernel):
    program = guest.compile("kernel_answers.c", "uverbs_call.c")
    standin = {
        "LD_PRELOAD": str(cmake.release().build("manasim-uverbs") / "lib/libmanasim-uverbs.so"),
        "MANASIM_KERNEL": kernel,
        "MANASIM_TOLERATE": BROKEN_ON_PURPOSE,
    }
    guest.take_netdev_down(0)
    real = guest.run([program]).stdout.splitlines()
    assert "mana_0 RC: yes" in real
    assert ("mana_0 UD: yes" in real) == ("mana_0 offers UD: 1" in real) == (kernel == UD_KERNEL)
    assert guest.run([program], env=standin).stdout.splitlines() == real
