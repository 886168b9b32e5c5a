# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The options that several commands share."""

import argparse
import math
import os
import re
from collections.abc import Callable
from pathlib import Path

from . import cmake, contents, kernel
from .config import MAX_NODES, Config
from .errors import LabError, UsageError
from .stack import PROVIDERS, Stack

# Passed to manasim, which checks their values.
_BAD_NETWORK = {
    "loss": ("PERCENT", "drop this share of the frames"),
    "duplicate": ("PERCENT", "deliver this share twice"),
    "reorder": ("PERCENT", "deliver this share out of order"),
    "corrupt": ("PERCENT", "damage this share"),
    "delay": ("MICROSECONDS", "hold every frame back"),
    "partition": ("PORTS", "cut these ports off from the rest (0: mana_0, 1: mana_1, 2: rxe_0; "
                  "node N is port N-1)"),
    "seed": ("N", "seed the choice of frames"),
}


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")
    return seconds


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {least} to {most}")
        return int(text)

    return number


def _package(text: str) -> str:
    # apt takes a final "-" as a wish to remove the package.
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not the name of a Debian package")
    return text


def _module(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not the name of a kernel module")
    return text.replace("-", "_")


def _series(text: str) -> str:
    if text == contents.UD_KERNEL:
        return text
    if not re.fullmatch(r"[1-9][0-9]?\.(0|[1-9][0-9]?)", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a series of Linux, such as 6.17")
    if kernel.series_numbers(text) < kernel.series_numbers(contents.OLDEST_KERNEL):
        raise argparse.ArgumentTypeError(
            f"'{text}' is older than {contents.OLDEST_KERNEL}, the oldest Linux that Debian "
            f"{contents.SUITE} offers"
        )
    return text


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _rdma_core(text: str) -> str:
    """A release as it is, or the absolute path of a source."""
    if text in cmake.RELEASES:
        return text
    source = os.path.realpath(text)
    if not os.path.isfile(source) and not os.path.isfile(f"{source}/libibverbs/driver.h"):
        choices = ", ".join(cmake.RELEASES)
        raise argparse.ArgumentTypeError(
            f"'{text}' is none of {choices}, a source tree of rdma-core or its tarball"
        )
    return source


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=_between(1, 1024), default=cmake.cores(), metavar="N",
                        help="how many to run at once (default: one a core)")  # fmt: skip


def add_stack(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("libraries (the first value is the default)")
    releases = cmake.RELEASES
    group.add_argument("--provider", choices=PROVIDERS, default=PROVIDERS[0],
                       help="this project's provider, or the one that rdma-core ships")  # fmt: skip
    group.add_argument("--rdma-core", type=_rdma_core, default=releases[0],
                       metavar="{" + ",".join([*releases, "PATH"]) + "}",
                       help=f"with {releases[0]}, a guest keeps Debian's libibverbs; PATH is a "
                       "source tree or tarball")  # fmt: skip


def add_guest(parser: argparse.ArgumentParser) -> None:
    add_stack(parser)
    add = parser.add_argument_group("the guest").add_argument
    kernels = contents.KERNELS
    add("--kernel", type=_series, default=kernels[0], metavar="SERIES",
        help=f"Linux: {', '.join(kernels)}, which are tested, any other series that Debian "
        f"offers, or {contents.UD_KERNEL}, which is patched for UD (default %(default)s)")
    add("--timeout", type=_seconds, metavar="SECONDS",
        help="stop the command after this long, with status 124; the boot does not count")
    add("--rxe", action="store_true", help="add Linux's software RoCE as rxe_0, at 192.0.2.3")
    add("--env", type=_variable, action="append", default=[], metavar="NAME=VALUE",
        help="set a variable for the command, which gets none of the host's")
    add("--package", type=_package, action="append", default=[], metavar="NAME",
        help="add a Debian package to the cached tree")
    add("--module", type=_module, action="append", default=[], metavar="NAME",
        help="add a kernel module to the cached tree, and load it")
    add("--memory", type=_between(512, 65536), default=Config.memory_mib, metavar="MIB",
        help="each guest's memory (default %(default)s)")
    add("--kvm", action="store_true", help="use KVM, and not QEMU's emulated CPU")

    add = parser.add_argument_group("the model and its network").add_argument
    add("--pcap", type=Path, metavar="FILE", help="capture the switch's frames")
    add("--set", action="append", default=[], metavar="[ADAPTER:]NAME=VALUE",
        help="change a setting of the model; see manasim --list-settings")
    add("--allow", action="append", default=[], metavar="RULE",
        help="do not fail for breaches of this rule of the referee")
    add_bad_network(add)


def add_nodes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", type=_between(1, MAX_NODES), metavar="N",
                        help="start N guests with one adapter each, mana_0 at 192.0.2.N, and run "
                        "on the first (run and shell only)")  # fmt: skip


def add_bad_network(add: Callable[..., object]) -> None:
    for name, (metavar, meaning) in _BAD_NETWORK.items():
        add(f"--{name}", metavar=metavar, help=meaning)


def bad_network(arguments: argparse.Namespace) -> dict[str, str]:
    """The values that were given, by name."""
    values = {name: getattr(arguments, name) for name in _BAD_NETWORK}
    return {name: value for name, value in values.items() if value is not None}


def stack(arguments: argparse.Namespace) -> Stack:
    return Stack(arguments.provider, arguments.rdma_core)


def working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise LabError("the working directory no longer exists") from None


def config(arguments: argparse.Namespace, packages: tuple[str, ...] = contents.FULL) -> Config:
    if arguments.nodes and arguments.rxe:
        raise UsageError("--rxe is for the default guest, and cannot be used with --nodes")
    return Config(
        kernel=arguments.kernel,
        nodes=arguments.nodes,
        modules=tuple(arguments.module),
        model_options=(
            *(f"--set={setting}" for setting in arguments.set),
            *(f"--allow={rule}" for rule in arguments.allow),
            *(f"--{name}={value}" for name, value in bad_network(arguments).items()),
        ),
        pcap=arguments.pcap and arguments.pcap.absolute(),
        packages=(*packages, *arguments.package),
        shares=(working_directory(),),
        memory_mib=arguments.memory,
        kvm=arguments.kvm,
    )
