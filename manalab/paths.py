# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where the lab keeps things."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
BUILD = CHECKOUT / "build"
LOGS = BUILD / "logs"


def cache() -> Path:
    """Downloads and the Debian tree, which all of a user's checkouts share."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "libmana"
