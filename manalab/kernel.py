# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Takes a Debian kernel out of its packages: the image, and the modules that a guest can use."""

import lzma
import re
import shutil
import struct
import subprocess
from pathlib import Path

from . import contents
from .errors import LabError, UsageError

_DECOMPRESSORS = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zX": "xz"}
_IMAGE_PACKAGE = re.compile(
    r"linux-image-(?P<release>(?P<series>\d+\.\d+)\.(?P<patch>\d+)\+deb[\d.]+-amd64)"
)


def image(tree: Path, series: str) -> Path:
    return tree / "boot" / f"vmlinux-{series}"


def installed_release(tree: Path, series: str) -> str:
    (modules,) = tree.glob(f"usr/lib/modules/{series}.*")
    return modules.name


def _releases(names: list[str]) -> list["re.Match[str]"]:
    """Debian drops the modules of a split kernel sooner than its image, so look for both."""
    offered = set(names)
    return [
        match
        for name in offered
        if (match := _IMAGE_PACKAGE.fullmatch(name))
        and (f"linux-binary-{match['release']}" in offered)
        == (f"linux-modules-{match['release']}" in offered)
    ]


def series_numbers(series: str) -> tuple[int, ...]:
    return tuple(map(int, series.split(".")))


def choose_release(series: str, names: list[str], metapackage: str) -> str:
    """The release of a series that Debian's metapackage names, or else the newest."""
    releases = _releases(names)
    matches = [match for match in releases if match["series"] == series]
    if not matches:
        offered = sorted({match["series"] for match in releases}, key=series_numbers)
        raise UsageError(
            f"Debian {contents.SUITE} and its backports do not offer Linux {series}, "
            f"only: {', '.join(offered)}"
        )
    best = max(matches, key=lambda match: (match[0] in metapackage, int(match["patch"]), match[0]))
    return best["release"]


def packages(release: str, names: list[str]) -> list[str]:
    """Later kernels are split into several packages, where earlier ones have one."""
    wanted = [f"linux-{part}-{release}" for part in ("image", "binary", "modules", "base")]
    return [name for name in wanted if name in names]


def _elf_of(vmlinuz: Path) -> bytes:
    """QEMU boots the bare ELF by PVH, which spares the emulated CPU the decompression.

    The fields are those of Documentation/arch/x86/boot.rst in Linux.
    """
    data = vmlinuz.read_bytes()
    offset, length = struct.unpack_from("<II", data, 0x248)
    start = (data[0x1F1] + 1) * 512 + offset
    payload = data[start:][: length - 4]
    tool = _DECOMPRESSORS.get(payload[:4])
    if not tool:
        raise LabError(f"{vmlinuz.name} is compressed in a format that the lab does not know")
    return subprocess.run([tool, "-dc"], input=payload, stdout=subprocess.PIPE, check=True).stdout


def _module_name(file: str) -> str:
    return Path(file).name.partition(".")[0].replace("-", "_")


def _copy_modules(source: Path, target: Path, added: list[str]) -> None:
    """Copies the wanted modules and their dependencies, decompressed for the same reason."""
    available = {_module_name(path.name): path for path in source.rglob("*.ko.xz")}
    built_in = map(_module_name, (source / "modules.builtin").read_text().split())
    if unknown := sorted(set(added).difference(available, built_in)):
        raise UsageError(f"Debian's Linux {source.name} has no module {', '.join(unknown)}")
    pending = [*contents.MODULES, *added]
    while pending:
        path = available.pop(pending.pop().replace("-", "_"), None)
        if not path:
            continue
        module = lzma.decompress(path.read_bytes())
        copy = target / path.relative_to(source).with_suffix("")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(module)
        for names in re.findall(rb"\0depends=([\w,-]+)", module):
            pending += names.decode().split(",")
        for names in re.findall(rb"\0softdep=([^\0]+)", module):
            pending += names.decode().split()


def install(unpacked: Path, tree: Path, series: str, release: str, modules: list[str]) -> None:
    """Replaces any kernel of the series. Its files are removed first, as older trees share them."""
    for old in tree.glob(f"usr/lib/modules/{series}.*"):
        shutil.rmtree(old)
    image(tree, series).unlink(missing_ok=True)
    source = unpacked / "usr/lib/modules" / release
    target = tree / "usr/lib/modules" / release
    _copy_modules(source, target, modules)
    for index in source.glob("modules.*"):
        shutil.copy(index, target)
    places = (source / "vmlinuz", unpacked / "boot" / f"vmlinuz-{release}")
    vmlinuz = next(place for place in places if place.is_file())
    image(tree, series).write_bytes(_elf_of(vmlinuz))
