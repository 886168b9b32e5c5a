# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The Debian packages that the lab needs on the host, and their installation."""

import os
import shutil
import subprocess
from collections.abc import Iterable

from . import paths
from .errors import LabError
from .steps import Step, locked

# Debian's modules are installed for this interpreter, which need not be the first on PATH.
SYSTEM_PYTHON = "/usr/bin/python3"

BUILD = (
    "gcc", "libc6-dev", "cmake", "ninja-build", "pkgconf", "python3", "pandoc",
    "libnl-3-dev", "libnl-route-3-dev", "libjson-c-dev", "libpcap-dev", "zlib1g-dev",
    "libcmocka-dev",
)  # fmt: skip
TREE = ("mmdebstrap", "debian-archive-keyring", "mount", "zstd", "xz-utils")
UNPRIVILEGED_TREE = ("uidmap",)
TEST = ("python3-pytest", "g++", "git", "make", "tshark")
FUZZ = ("clang", "libclang-rt-dev")
LINT = ("git", "clang-format", "clang-tidy", "shellcheck", "flake8", "mypy", "python3-pytest")

APT = ("apt-get", "-q", "-y", "-o", "DPkg::Lock::Timeout=600")


def missing(packages: Iterable[str]) -> list[str]:
    wanted = sorted(set(packages))
    if not shutil.which("dpkg-query"):
        raise LabError("dpkg-query is missing: the lab needs Debian, or a system derived from it")
    query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *wanted]
    states = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    return [name for name in wanted if f"{name} installed" not in states.splitlines()]


def require(packages: Iterable[str]) -> None:
    """Installs those of the packages that the host lacks."""
    lacking = missing(packages)
    if not lacking:
        return
    with locked(paths.cache() / "host.lock", "installing packages on the host"):
        lacking = missing(lacking)
        if not lacking:
            return
        install = [*APT, "install", "--no-install-recommends", *lacking]
        commands = [[*APT, "update"], install]
        if os.geteuid() == 0:
            step = Step("installing on the host: " + " ".join(lacking))
            # One unreachable source fails the update, though the others may be all that is needed.
            step.run(["sh", "-c", '"$@" || true', "sh", *commands[0]])
            step.run(["env", "DEBIAN_FRONTEND=noninteractive", *install])
            return
        # sudo may ask for a password, so it keeps the terminal and is no Step.
        if shutil.which("sudo") and subprocess.call(["sudo", "true"], stdout=2) == 0:
            for command in commands:
                sudo = ["sudo", "DEBIAN_FRONTEND=noninteractive", *command]
                subprocess.call(sudo, stdin=subprocess.DEVNULL, stdout=2)
        if missing(lacking):
            raise LabError(
                "packages are missing, and the lab could not install them. As root, run: "
                "apt-get install " + " ".join(lacking)
            )
