# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The mana_ib of the kernel 7.3-ud: Debian's source, with the patch in kernel/.

It is built in a copy of the tree that is then thrown away, and is kept outside the tree. So no
other guest has the module, or its compiler.
"""

import hashlib
import re
import shutil
from pathlib import Path

from . import chroot, kernel, paths, tree
from .config import Config
from .errors import LabError
from .steps import Step

SOURCES = paths.CHECKOUT / "kernel"
FILE = "mana_ib.ko"
_TOOLS = ("make", "patch")


def folder(release: str) -> Path:
    """Named after all that the module is made from, so that a change to any of it is built."""
    digest = hashlib.sha256()
    for source in (SOURCES / "build-module", *sorted(SOURCES.glob("*.patch"))):
        digest.update(source.read_bytes())
    return paths.cache() / "modules" / f"{release}-{digest.hexdigest()[:16]}"


def _packages(draft: Path, series: str, release: str) -> list[str]:
    """The release's headers and the source of their version, or none if Debian has dropped one."""
    headers, source = f"linux-headers-{release}", f"linux-source-{series}"
    step = Step(f"looking for the source of Linux {release}", quiet=True)
    listing = step.output(chroot.inside(draft, ["apt-cache", "madison", headers, source]))
    offered = re.findall(r"^ *(\S+) \| *(\S+) \|", listing, re.MULTILINE)
    for name, version in offered:
        if name == headers and (source, version) in offered:
            return [f"{headers}={version}", f"{source}={version}"]
    return []


def _build(series: str, release: str) -> bool:
    """False if Debian no longer offers what it takes."""
    module = folder(release) / FILE
    with tree.scratch_copy() as draft:
        if module.exists():  # Another lab has built it meanwhile.
            return True
        tree.read_package_lists(draft)
        packages = _packages(draft, series, release)
        if not packages:
            return False
        tree.install(Step(f"fetching the source of Linux {release}"), draft, [*packages, *_TOOLS])
        shutil.copytree(SOURCES, draft / "tmp/kernel")
        source = f"/usr/src/linux-source-{series}.tar.xz"
        Step("building the patched mana_ib").run(
            chroot.inside(draft, ["/tmp/kernel/build-module", release, source, f"/tmp/{FILE}"])
        )
        module.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(draft / "tmp" / FILE, module.with_suffix(".part"))).replace(module)
    return True


def ensure(config: Config) -> tuple[Path, Path]:
    """Returns the guest's tree, and the folder that has the module for its kernel."""
    for is_renewed in (False, True):
        if is_renewed:
            tree.renew_kernel(config.series)
        root = tree.ensure(config.tree_entries)
        release = kernel.installed_release(root, config.series)
        if (folder(release) / FILE).exists() or _build(config.series, release):
            return root, folder(release)
    raise LabError(f"Debian does not offer both the headers and the source of Linux {release}")
