# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The provider's layers, and the headers that each may include. `./lab lint` checks them."""

import re
from collections.abc import Iterator
from pathlib import Path

# The files at the provider's top may include anything. manadv.h is there, but it is public.
_MAY_INCLUDE = {
    "rdma": ("rdma", "queue", "hw", "manadv.h"),
    "eth": ("eth", "queue", "hw", "manadv.h"),
    "queue": ("queue", "hw", "manadv.h"),
    "hw": ("hw",),
}
_INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.*?)[>"]')


def _objection(provider: Path, layer: str, header: Path, quoted: bool) -> str | None:
    is_ours = (provider / header).is_file()
    if ".." in header.parts or header.is_absolute() or (quoted and not is_ours):
        return "write its path from the provider's root"
    if is_ours and header.parts[0] not in _MAY_INCLUDE[layer]:
        return f"of the provider, {layer}/ may include only {', '.join(_MAY_INCLUDE[layer])}"
    if layer == "hw" and header.parts[0] == "infiniband":
        return "hw/ knows no verbs"
    return None


def faults(provider: Path, source: Path) -> Iterator[str]:
    """Describes each include that a C file of the provider must not have."""
    folders = source.relative_to(provider).parent.parts
    if not folders:
        return
    if folders[0] not in _MAY_INCLUDE:
        yield f"{source}: {folders[0]}/ is not a layer: see manalab/layers.py"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if include := _INCLUDE.match(line):
            if objection := _objection(provider, folders[0], Path(include[2]), include[1] == '"'):
                yield f"{source}:{number}: includes {include[2]}: {objection}"
