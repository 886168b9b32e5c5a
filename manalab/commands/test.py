# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run the tests, native and in guests.

The last line is "N passed, N failed", which counts the cases inside each test program. A PART is
the path of a pytest file, a folder of tests/ that has such files (guest, lab, ...), or:

  native        the CTest suites, which are these four:
  address-56.1  all of them, under ASan and UBSan
  address-65.0  the provider's, on the newer rdma-core
  thread-56.1   those labelled thread, under TSan
  fuzzer-56.1   those labelled fuzz, with libFuzzer
  guest-7.3, guest-6.12  the guest tests of one kernel
"""

import argparse
import sys

from .. import host, options, paths, pool
from ..errors import LabError
from ..process import Command
from ..steps import say
from ..testing import parts, tally
from ..testing.tally import Tally


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="run only these")
    add("--all", action="store_true", help="add the long tests")
    add("-k", dest="pattern", metavar="WORD",
        help="run only the pytest tests and CTest programs with this in their names")  # fmt: skip
    options.add_jobs(parser)


def _run_here(part: parts.Part, selection: parts.Selection) -> Tally:
    try:
        return part.run(selection)
    except LabError as error:
        say(str(error))
        return Tally(failed=1)


def _run_side_by_side(names: list[str], selection: parts.Selection) -> Tally:
    host.require([*host.BUILD, *host.TEST, *host.TREE])
    lab: Command = [
        sys.executable, paths.CHECKOUT / "lab", "test", "--jobs=1",
        *(["--all"] if selection.long else []),
        *(["-k", selection.pattern] if selection.pattern else []),
    ]  # fmt: skip
    say(f"running {selection.jobs} at a time: {' '.join(names)}")
    total, summary = Tally(), []
    with pool.run({name: [*lab, "--", name] for name in names}, selection.jobs) as outcomes:
        for outcome in outcomes:
            lines = outcome.output.splitlines()
            counted = tally.from_closing_lines("".join(lines[-1:]))
            if lines[-1:] == [str(counted)]:
                lines.pop()
            else:
                counted = counted.with_failure(True)
            print(f"\n==== {outcome.name}", *lines, sep="\n", flush=True)
            summary.append(f"{outcome.name:<14} {outcome.seconds:5.0f} s   {counted}")
            total += counted
    print("", *summary, "", sep="\n")
    return total


def main(arguments: argparse.Namespace) -> int:
    chosen = [part for name in arguments.parts for part in parts.named(name)] or parts.every()
    selection = parts.Selection(arguments.all, arguments.pattern, arguments.jobs)
    if len(chosen) == 1:
        total = _run_here(chosen[0], selection)
    else:
        total = _run_side_by_side([part.name for part in chosen], selection)
    if total == Tally():
        say("no test was selected")
    print(total)
    return int(total.failed > 0 or total == Tally())
