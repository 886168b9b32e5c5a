# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""fio's rdma engine. It checks no data itself, so each side's buffers are a file to look into."""

import random

import pytest

pytestmark = [pytest.mark.long, pytest.mark.guest(packages=("fio",))]

BLOCK = random.Random(1).randbytes(64 << 10)
BYTES = 4 << 20
COMMON = (
    "fio", "--thread", "--name=job", "--ioengine=rdma", f"--bs={len(BLOCK)}", f"--size={BYTES}",
    "--iodepth_batch_complete=1", "--scramble_buffers=0",
)
# fio allows no retry after an RNR NAK, so the server must have a receive ready for every SEND.
SERVER_DEPTH = BYTES // len(BLOCK)
PORTS = {"write": 8999, "read": 9000, "send": 9001}


@pytest.mark.parametrize("verb", PORTS)
def test_fio_moves_its_blocks(guest, provider, verb):
    (guest.directory / "block").write_bytes(BLOCK)
    buffer = BLOCK if verb == "read" else bytes(len(BLOCK))
    (guest.directory / "server").write_bytes(buffer * 2 * SERVER_DEPTH)
    guest.run("cp server /dev/shm/server && head -c 1M /dev/zero >/dev/shm/client")
    port = PORTS[verb]
    before = guest.counters()["adapters"]

    server = guest.start([*COMMON, f"--port={port}", "--rw=read", f"--iodepth={SERVER_DEPTH}",
                          "--iomem=mmapshared:/dev/shm/server"], peer=True)
    guest.wait_for_listener(server, port, peer=True, rdma_cm=True)
    client = guest.run([
        *COMMON, f"--port={port}", "--rw=write", "--iodepth=4", f"--verb={verb}",
        "--hostname=192.0.2.2", "--bindname=192.0.2.1", "--iomem=mmapshared:/dev/shm/client",
        "--zero_buffers" if verb == "read" else "--buffer_pattern='block'",
    ])
    assert client.provider == server.wait().provider == provider

    receiver, name = (0, "client") if verb == "read" else (1, "server")
    guest.run(f"cp /dev/shm/{name} arrived")
    blocks = (guest.directory / "arrived").read_bytes().count(BLOCK)
    assert blocks >= (SERVER_DEPTH if verb == "send" else 1)
    after = guest.counters()["adapters"]
    assert after[receiver]["rc_rx_bytes"] - before[receiver]["rc_rx_bytes"] >= BYTES
