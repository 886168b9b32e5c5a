# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An ACPI table that declares PCI slots, which QEMU's root bus otherwise lacks.

On Azure every adapter is in a slot, and the mana driver of Linux 6.17 crashes on one that is not.
A root port would be a slot too, but would move the adapter to another PCI address. The encoding is
that of "ACPI Machine Language Specification", a chapter of the ACPI specification.
"""

import struct
from collections.abc import Iterable

_SCOPE, _DEVICE, _NAME, _DWORD = b"\x10", b"\x5b\x82", b"\x08", b"\x0c"
_ROOT_BUS = b"\\._SB_PCI0"


def _block(opcode: bytes, body: bytes) -> bytes:
    """The length counts its own two bytes."""
    length = len(body) + 2
    return opcode + bytes([0x40 | length & 0xF, length >> 4]) + body


def _number(name: bytes, value: int) -> bytes:
    return _NAME + name + _DWORD + struct.pack("<I", value)


def slots(devices: Iterable[int]) -> bytes:
    """The body of an SSDT that gives each of these devices a slot, numbered as the device is."""
    declarations = (
        _block(_DEVICE, b"SL%02X" % each + _number(b"_ADR", each << 16) + _number(b"_SUN", each))
        for each in devices
    )
    return _block(_SCOPE, _ROOT_BUS + b"".join(declarations))
