# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What labctl, and a node's ssh, do. They run in a guest, but are parsed and obeyed here."""

import argparse
import getopt
import json
import re
from dataclasses import dataclass
from typing import NoReturn

from . import options
from .cluster import Cluster
from .errors import UsageError

_HELP = """\
usage: labctl COMMAND

  on N -- CMD ARG...   run a command on node N, in this directory and with this environment;
                       its arguments, streams, signals and status pass through
  partition N...       cut these nodes off from the rest, in place of any earlier partition
  link N down|up       pull node N's cable, or put it back
  impair OPTION...     --loss, --duplicate, --reorder or --corrupt PERCENT, --delay MICROSECONDS,
                       --partition PORTS, --seed N: as for ./lab run
  heal                 end the partition and every impairment, and bring every link up
  kill N               power node N off at once
  counters             print the counters of each node's adapter and of the switch, as JSON

Node N is 192.0.2.N. In the default guest, node 2 is the network namespace "peer".
"""
# OpenSSH's options, which are accepted and ignored.
_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"


@dataclass(frozen=True)
class Remote:
    """A command that the caller wants to run."""

    node: int
    argv: list[str]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _node(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", word):
        raise UsageError(f"'{word}' is not the number of a node")
    return int(word)


def _impairments(words: list[str]) -> dict[str, str]:
    parser = _Parser(add_help=False, allow_abbrev=False)
    options.add_bad_network(parser.add_argument)
    return options.bad_network(parser.parse_args(words))


def _counters(cluster: Cluster) -> str:
    counters = cluster.model.command("counters")
    nodes = dict(zip(cluster.nodes, counters["adapters"]))
    return json.dumps({"nodes": nodes, "switch": counters["switch"]}, indent=2) + "\n"


def _ssh(words: list[str]) -> Remote:
    """As with ssh, options may follow the host, and the other words are a line for the shell."""
    try:
        host, *rest = getopt.getopt(words, _SSH_OPTIONS)[1] or [""]
        line = " ".join(getopt.getopt(rest, _SSH_OPTIONS)[1])
    except getopt.GetoptError as error:
        raise UsageError(str(error)) from None
    node = re.fullmatch(r"(?:root@)?(?:node|192\.0\.2\.)([0-9]{1,3})", host)
    if not node:
        raise UsageError(f"'{host}' is no node: the lab's ssh reaches only nodeN, or 192.0.2.N")
    return Remote(int(node[1]), ["sh", "-c", line] if line else ["sh"])


def obey(cluster: Cluster, program: str, words: list[str]) -> Remote | str:
    """Does what the words say, and returns the output. A command to run is left to the caller."""
    if program == "ssh":
        return _ssh(words)
    match words:
        case ["on", node, "--", *argv] | ["on", node, *argv] if argv and argv != ["--"]:
            return Remote(_node(node), argv)
        case ["-h" | "--help" | "help"] | [_, "-h" | "--help"]:
            return _HELP
        case ["counters"]:
            return _counters(cluster)
        case ["partition", *nodes] if nodes:
            cluster.partition([_node(node) for node in nodes])
        case ["link", node, "down" | "up" as state]:
            cluster.set_link(_node(node), state == "up")
        case ["impair", *values] if values:
            cluster.impair(_impairments(values))
        case ["heal"]:
            cluster.heal()
        case ["kill", node]:
            cluster.kill(_node(node))
        case _:
            problem = f"'{' '.join(words)}' is not understood" if words else "name a command"
            raise UsageError(f"{problem}\n{_HELP.rstrip()}")
    return ""
