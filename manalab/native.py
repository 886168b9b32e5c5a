# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs one command on the host, with the model inside each of its processes, and no guest."""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import cmake, foreground, model, options, referee, stack
from .config import Config
from .errors import UsageError
from .steps import read_lines

# Those of sim/uverbs/kernel.c.
KERNELS = ("7.3", "7.3-ud", "7.2", "6.17", "6.12")
_STANDIN = "libmanasim-uverbs.so"
# A doorbell is a store that raises SIGBUS, whose handler reads the registers and steps over it.
_TOOL_OPTIONS = {
    "ASAN_OPTIONS": "verify_asan_link_order=0",
    "VALGRIND_OPTS": "--px-default=allregs-at-mem-access",
}
_GDB_OPTIONS = ("-iex", "handle SIGBUS nostop noprint pass")


def _refuse_what_needs_a_guest(arguments: argparse.Namespace) -> None:
    given = [
        name
        for name in ("nodes", "rxe", "package", "module", "kvm", "pcap")
        if getattr(arguments, name)
    ]
    if arguments.memory != Config.memory_mib:
        given.append("memory")
    if given:
        raise UsageError(f"--{given[0]} needs a guest, and cannot be used with --native")
    if arguments.kernel not in KERNELS:
        raise UsageError(f"--native stands in for Linux {', '.join(KERNELS)}, and no other")


def _settings(arguments: argparse.Namespace) -> Iterator[str]:
    """As the stand-in takes them. The model has already checked them."""
    for option in arguments.set:
        adapter, _, settings = option.rpartition(":")
        prefix = f"{int(adapter)}:" if adapter else ""
        yield from (prefix + setting for setting in settings.split(",") if setting)
    for name, value in options.bad_network(arguments).items():
        if name == "partition" and value != "none":
            # The stand-in's adapters have two switch ports each, and RDMA uses the first.
            ports = [str(2 * int(port)) for port in value.split(",") if int(port) < 2]
            value = ",".join(ports) or "none"
        yield f"{name}={value}"


def _environment(arguments: argparse.Namespace, reports: Path) -> dict[str, str]:
    variant = cmake.release(arguments.rdma_core)
    built = variant.build("manasim-uverbs", "mana-inspect", "mana-selftest")
    libraries = stack.libdir(options.stack(arguments))
    environment = {**os.environ, **dict(arguments.env)}
    for name, first, separator in (
        ("PATH", built / "bin", ":"),
        ("LD_LIBRARY_PATH", f"{libraries}:{built / 'lib'}", ":"),
        # By its name alone, as a path in this list cannot hold a space.
        ("LD_PRELOAD", _STANDIN, ":"),
        *((name, option, " ") for name, option in _TOOL_OPTIONS.items()),
    ):
        environment[name] = separator.join(filter(None, [str(first), environment.get(name)]))
    return environment | {
        "MANASIM_KERNEL": arguments.kernel,
        "MANASIM_SETTINGS": " ".join(_settings(arguments)),
        "MANASIM_TOLERATE": ",".join(arguments.allow),
        "MANASIM_REPORTS": str(reports),
        "MANASIM_SYSFS": str(reports.parent),
    }


def run(arguments: argparse.Namespace, argv: Sequence[str]) -> int:
    """Returns the command's status as a shell would give it."""
    _refuse_what_needs_a_guest(arguments)
    config = options.config(arguments)
    if config.model_options:
        model.check_options(config)
    if Path(argv[0]).name == "gdb":
        argv = [argv[0], *_GDB_OPTIONS, *argv[1:]]
    with tempfile.TemporaryDirectory(prefix="lab-") as scratch:
        reports = Path(scratch) / "reports"
        reports.touch()
        environment = _environment(arguments, reports)
        commentary = referee.Commentary(reports)
        status = foreground.run(argv, environment, arguments.timeout, commentary.catch_up)
        if violations := read_lines(reports):
            raise referee.verdict(violations)
    return status if status >= 0 else 128 - status
