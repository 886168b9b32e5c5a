# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs commands as the root of a Debian tree, whether or not the lab itself is root."""

import os
import subprocess
from pathlib import Path

from . import paths
from .errors import LabError
from .process import Command

# $1 is the tree, and $2 the folder of downloaded packages, which outlasts a failed attempt.
_ENTER = """
tree=$1 debs=$2
shift 2
mount --bind "$debs" "$tree/var/cache/apt/archives"
mount --rbind /dev "$tree/dev"
mount --rbind /proc "$tree/proc"
for name in hosts resolv.conf; do
    [ ! -e "/etc/$name" ] || cp -L --remove-destination "/etc/$name" "$tree/etc/$name"
done
exec chroot "$tree" "$@"
"""


def as_root(command: Command) -> Command:
    """Wraps a command in namespaces, so that its mounts and its processes end with it."""
    user = [] if os.geteuid() == 0 else ["--map-root-user", "--map-auto"]
    environment = [
        "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive",
    ]  # fmt: skip
    unshare = ["unshare", *user, "--mount", "--pid", "--kill-child"]
    return [*unshare, "env", "-u", "TMPDIR", *environment, *command]


def check_namespaces() -> None:
    attempt = subprocess.run(as_root(["true"]), capture_output=True, text=True, check=False)
    if attempt.returncode:
        raise LabError(
            "building the Debian tree needs mount namespaces: a root that may make them, or user "
            f"namespaces and a line in /etc/subuid and /etc/subgid ({attempt.stderr.strip()})"
        )


def inside(tree: Path, command: Command) -> Command:
    debs = paths.cache() / "debs"
    debs.mkdir(exist_ok=True)
    return as_root(["sh", "-ec", _ENTER, "sh", tree, debs, *command])
