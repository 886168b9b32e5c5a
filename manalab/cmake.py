# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The project's builds: a directory under build/ for each variant."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import host, paths
from .steps import Step, locked

RELEASES = ("56.1", "65.0")


@dataclass(frozen=True)
class Variant:
    name: str
    options: tuple[str, ...]

    @property
    def directory(self) -> Path:
        return paths.BUILD / self.name

    def build(self, *targets: str, packages: Sequence[str] = ()) -> Path:
        """Configures the variant if need be, builds the targets, and returns its directory."""
        host.require([*host.BUILD, *packages])
        with locked(paths.BUILD / f"{self.name}.lock", f"building {self.name}"):
            fresh = self._configure()
            if targets:
                what = " ".join(targets) if len(targets) < 4 else f"{len(targets)} targets"
                step = Step(f"building {what} in {self.name}", quiet=not fresh)
                jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(cores())
                step.run(["ninja", "-C", self.directory, "-j", jobs, *targets])
        return self.directory

    def _configure(self) -> bool:
        """The stamp is written last, so an interrupted run is repeated."""
        stamp = self.directory / "lab-options"
        wanted = "\n".join([str(paths.CHECKOUT), *self.options])
        if stamp.exists() and stamp.read_text() == wanted:
            return False
        (self.directory / "CMakeCache.txt").unlink(missing_ok=True)
        command = ["cmake", "-G", "Ninja", "-S", str(paths.CHECKOUT), "-B", str(self.directory)]
        Step(f"configuring {self.name}").run([*command, *(f"-D{each}" for each in self.options)])
        stamp.write_text(wanted)
        return True


def cores() -> int:
    return len(os.sched_getaffinity(0))


def _label(rdma_core: str) -> str:
    """Part of a directory's name. A build directory serves one tree, or one tarball's contents."""
    if rdma_core in RELEASES:
        return rdma_core
    source = Path(rdma_core)
    digest = hashlib.sha256(bytes(source) + (source.read_bytes() if source.is_file() else b""))
    return re.sub(r"[^A-Za-z0-9.]+", "-", source.name)[:40] + "-" + digest.hexdigest()[:8]


def _variant(kind: str, rdma_core: str, *options: str) -> Variant:
    common = (f"MANA_RDMA_CORE={rdma_core}", "MANA_SIM=ON", "MANA_TESTS=ON")
    return Variant(f"{kind}-{_label(rdma_core)}", common + options)


def release(rdma_core: str = RELEASES[0]) -> Variant:
    """The libraries as shipped. Only the tests' variants stop at a new compiler's warning."""
    peers = "OFF" if rdma_core == RELEASES[0] else "ON"
    options = ("CMAKE_BUILD_TYPE=Release", f"MANA_PEERS={peers}", "MANA_WERROR=OFF")
    return _variant("release", rdma_core, *options)


def sanitized(sanitizer: str, rdma_core: str) -> Variant:
    compiler = ("CMAKE_C_COMPILER=clang",) if sanitizer == "fuzzer" else ()
    return _variant(sanitizer, rdma_core, f"MANA_SANITIZE={sanitizer}", *compiler)
