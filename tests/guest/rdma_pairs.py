# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs RDMA programs in pairs: the server on mana_1, and the client on mana_0 or rxe_0."""

from dataclasses import dataclass

OURS = {"provider": "ours"}
# The first release whose own provider has UC and understands error CQEs.
STOCK = {"provider": "stock", "rdma_core": "65.0"}
STACKS = {"ours": OURS, "stock": STOCK}

IPV6_GID, IPV4_GID = 0, 1
SERVER_ADDRESS = "192.0.2.2"
ROUNDS = 20
BYTES = 5000


@dataclass(frozen=True)
class Pair:
    server: str
    client: str
    # The least payload that the two adapters receive, together.
    payload: int
    port: int = 18515
    transport: str = "rc"
    rdma_cm: bool = False

    def run(self, guest, server_stack, client_stack):
        before = received(guest, self.transport)
        server = guest.start(self.server.split(), peer=True, **server_stack)
        guest.wait_for_listener(server, self.port, peer=True, rdma_cm=self.rdma_cm)
        results = [guest.run(self.client.split(), **client_stack), server.wait()]

        assert [each.provider for each in results] == [
            client_stack["provider"],
            server_stack["provider"],
        ]
        # The checks of the pingpongs and of rping print their findings, and do not fail.
        for result in results:
            assert "invalid data" not in result.stdout and "mismatch" not in result.stderr
        assert received(guest, self.transport) - before >= self.payload
        return results


def received(guest, transport="rc"):
    return sum(adapter[f"{transport}_rx_bytes"] for adapter in guest.counters()["adapters"])


def with_devices(line, payload, **options):
    return Pair(f"{line} -d mana_1", f"{line} -d mana_0 {SERVER_ADDRESS}", payload, **options)


def pingpong(transport, options=""):
    line = f"ibv_{transport}_pingpong -g {IPV4_GID} -c -n {ROUNDS} -s {BYTES} {options}"
    return with_devices(line, 2 * ROUNDS * BYTES, transport=transport)


def perftest(program, options="", rounds=ROUNDS, size=BYTES):
    rdma_cm = "-R" in options.split()
    address = "" if rdma_cm else f"-x {IPV4_GID}"
    line = f"{program} -F {address} -n {rounds} -s {size} {options}"
    return with_devices(line, rounds * size, rdma_cm=rdma_cm)


RPING = Pair(
    f"rping -s -a {SERVER_ADDRESS} -V -C {ROUNDS} -S {BYTES}",
    f"rping -c -a {SERVER_ADDRESS} -V -C {ROUNDS} -S {BYTES}",
    payload=2 * ROUNDS * BYTES,
    port=7174,
    rdma_cm=True,
)
UCMATOSE = Pair(
    f"ucmatose -b {SERVER_ADDRESS} -c 4 -C {ROUNDS} -S {BYTES}",
    f"ucmatose -s {SERVER_ADDRESS} -c 4 -C {ROUNDS} -S {BYTES}",
    payload=2 * 4 * ROUNDS * BYTES,
    port=7471,
    rdma_cm=True,
)


def start_linked(guest, source, server, client, stack=OURS, **options):
    """Starts a program of rc_link.h twice, each with its own arguments, and connects the two."""
    program = guest.compile(source, "rc_link.c")
    ends = [
        guest.start([program, *server], peer=True, **stack, **options),
        guest.start([program, *client], **stack, **options),
    ]
    for end, other in zip(ends, reversed(ends)):
        other.write(end.expect(r"address (.*\n)")[1])
    for end in ends:
        end.expect("connected\n")
    for end in ends:
        end.write("\n")
    return ends


def check_transfers(guest, server, client, gid=IPV4_GID, stack=OURS):
    """`server` and `client` are each a device and its role. Returns the payload of the requests."""
    ends = start_linked(
        guest, "rc_check.c", (server[0], gid, server[1]), (client[0], gid, client[1]), stack
    )
    moved = [int(end.expect(r"moved (\d+) bytes\n")[1]) for end in ends]
    for end in ends:
        end.close_stdin()
    assert [end.wait().provider for end in ends] == [stack["provider"]] * 2
    assert moved[0] == moved[1] > 5 << 20
    return moved[0]
