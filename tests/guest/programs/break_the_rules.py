# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Takes an adapter from the kernel and misuses it: break_the_rules.py PCI_ADDRESS MISDEED..."""

import ctypes
import mmap
import sys
from pathlib import Path

from bare_driver import PAGE, PAGES, BareDriver

WORDS = {4: ctypes.c_uint32, 8: ctypes.c_uint64}


class Bar:
    def __init__(self, device):
        with open(device / "resource0", "r+b") as file:
            self._registers = mmap.mmap(file.fileno(), 0)

    def read(self, offset, size):
        return WORDS[size].from_buffer(self._registers, offset).value

    def write(self, offset, size, value):
        WORDS[size].from_buffer(self._registers, offset).value = value


def physical_addresses(memory):
    first_page = ctypes.addressof(ctypes.c_char.from_buffer(memory)) // PAGE
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        pagemap.seek(8 * first_page)
        return [int.from_bytes(pagemap.read(8), "little") % 2**55 * PAGE for _ in range(PAGES)]


def main(address, *misdeeds):
    device = Path("/sys/bus/pci/devices") / address
    (device / "driver/unbind").write_text(address)
    (device / "enable").write_text("1")
    memory = mmap.mmap(-1, PAGES * PAGE)
    memory.write(bytes(len(memory)))
    driver = BareDriver(Bar(device), memory, physical_addresses(memory))
    driver.open_channel()
    for misdeed in misdeeds:
        getattr(driver, misdeed)()
    driver.close_channel()


if __name__ == "__main__":
    main(*sys.argv[1:])
