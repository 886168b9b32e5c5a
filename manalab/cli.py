# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Parses the command line, runs a command, and turns a failure into one message and a status."""

import argparse
import errno
import os
import shlex
import signal
import textwrap
from pathlib import Path
from typing import NoReturn

from . import paths
from .commands import bench, demo, libdir, lint, package, run, shell, test
from .errors import Interrupted, LabError, UsageError, raise_on_signals
from .steps import quote, say

COMMANDS = (demo, test, run, shell, libdir, bench, package, lint)

_DESCRIPTION = """\
Builds libmana, and runs programs on it in a Debian guest that has software MANA adapters. Each
command installs and builds what it lacks, and is quick the second time.

The guest has two adapters on one switch, and no route out:
  mana_0  eth0  192.0.2.1/24  PCI 0000:00:03.0
  mana_1  eth1  192.0.2.2/24  PCI 0000:00:04.0  in the network namespace "peer"
Both ports are ACTIVE at the start, and GID index 1 is the IPv4 address.

With --nodes N there are N guests instead, each with mana_0 at 192.0.2.N. In any guest, labctl
reaches the other nodes, and breaks and heals the network.
"""
_EPILOG = """\
exit status: the command's own, or
  2    a wrong option
  123  the model's referee reported a violation or a leak
  124  --timeout passed
  125  the lab, the model or the guest failed

environment:
  XDG_CACHE_HOME  holds libmana/, with the downloads and the Debian tree (default ~/.cache)
  LAB_MIRROR      the Debian mirror for a new tree (default: mmdebstrap's)
  LAB_PATIENCE    seconds of silence after which a guest counts as hung (default 120)

'./lab COMMAND --help' lists a command's options. Documentation/lab.md is the manual.
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser("./lab", description=_DESCRIPTION, formatter_class=layout)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    usages = []
    for module in COMMANDS:
        text = module.__doc__ or ""
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=text.splitlines()[0],
            description=text,
            formatter_class=layout,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(main=module.main)
        if module is run:
            usages.append(command.format_help().partition("show this help message and exit\n")[2])
    shared = textwrap.indent("".join(usages).strip("\n"), "  ")
    parser.epilog = f"options of run, shell and demo:\n{shared}\n\n{_EPILOG}".replace("%", "%%")
    return parser


def _open_standard_descriptors() -> None:
    """If one were closed, the lab's next file would take its number and the command's output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _explain(error: OSError) -> str:
    message = f"{error.filename or 'the system'}: {error.strerror}"
    refused = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    if not refused or not Path(str(error.filename)).is_relative_to(paths.BUILD):
        return message
    checkout = shlex.quote(str(paths.CHECKOUT))
    return (
        f"{message}. The lab builds inside its checkout, which you cannot write to. Have its "
        f"owner give you {paths.BUILD}, or run the lab from a copy of your own:"
    ) + quote([f"cp -r {checkout} ~/libmana && rm -rf ~/libmana/build"])


def main(argv: list[str]) -> int:
    _open_standard_descriptors()
    raise_on_signals()
    # If the caller ignores it, every child's status reads as 0.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        arguments = _parser().parse_args(argv)
        status: int = arguments.main(arguments)
        return status
    except (LabError, Interrupted) as error:
        say(str(error))
        return error.status
    except OSError as error:
        say(_explain(error))
        return LabError.status
