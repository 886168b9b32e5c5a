# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A librados client of Ceph's monitors: ceph_client.py ADDRESS, of the one to begin with.

Each line of its input is "write FILE" or "read FILE COPY", for text that the monitors keep under
the file's name, or "quorum", which prints their names, the leader's first. It then answers "done",
and any failure ends it.
"""

import json
import sys
from pathlib import Path

import rados

# A monitor takes values of up to 64 KiB.
CHUNK, BYTES = 32 << 10, 256 << 10

cluster = rados.Rados(conffile="", conf={"mon_host": f"v2:{sys.argv[1]}:3300"})


def ask(prefix, value=b"", **arguments):
    status, answer, words = cluster.mon_command(json.dumps({"prefix": prefix, **arguments}), value)
    if status:
        sys.exit(f"{prefix}: {words} ({status})")
    return answer


def write(name):
    data = Path(name).read_bytes()
    for start in range(0, BYTES, CHUNK):
        ask("config-key set", data[start:][:CHUNK], key=f"{name}/{start}")


def read(name, copy):
    chunks = (ask("config-key get", key=f"{name}/{start}") for start in range(0, BYTES, CHUNK))
    Path(copy).write_bytes(b"".join(chunks))


def quorum():
    print("quorum:", *json.loads(ask("quorum_status"))["quorum_names"])


cluster.connect()
for line in sys.stdin:
    action, *names = line.split()
    {"write": write, "read": read, "quorum": quorum}[action](*names)
    print("done", flush=True)
cluster.shutdown()
