# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The rows of the benchmark, by the names that bench/rows.c gives them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    title: str


CLASSIC = (
    Row("write", "Post WRITE"),
    Row("send", "Post SEND"),
    Row("read", "Post READ"),
    Row("write-32", "Post WRITE, chain of 32"),
    Row("read-32", "Post READ, chain of 32"),
    Row("recv", "Post receive"),
    Row("recv-32", "Post receive, chain of 32"),
    Row("empty", "Poll an empty CQ"),
    Row("empty-64qp", "Poll an empty CQ, 64 QPs"),
    Row("acked", "Poll sends, one ACK for all, batch 1"),
    Row("acked-16", "Poll sends, one ACK for all, batch 16"),
    Row("each", "Poll sends, a CQE each, batch 1"),
    Row("each-16", "Poll sends, a CQE each, batch 16"),
    Row("received", "Poll receives, batch 1"),
    Row("received-16", "Poll receives, batch 16"),
    Row("received-16-64qp", "Poll receives, batch 16, 64 QPs"),
)
# Also compared with stock, but outside the geometric mean and the chart.
SEPARATE = (
    Row("empty-2cq", "Poll an empty CQ, the QP's other side on another"),
    Row("pairs", "Poll sends, a CQE for two, batch 1"),
    Row("pairs-16", "Poll sends, a CQE for two, batch 16"),
    Row("request-reply", "A request and its reply: two posts and a poll"),
)
ONE_CORE = Row("one-core", "Post 16 WRITEs and poll them, on one core")
TWO_CORES = Row("two-cores", "The same, polled on another core")
RELAYED = (ONE_CORE, TWO_CORES)


def _cold(qps: int) -> tuple[Row, ...]:
    steps = [row for row in CLASSIC if row.name in ("write", "recv", "each-16", "received-16")]
    return tuple(Row(f"cold-{row.name}-{qps}qp", f"{row.title}, {qps:,} QPs") for row in steps)


COLD_FEW, COLD_MANY = _cold(128), _cold(4096)
COLD = (*COLD_FEW, *COLD_MANY)
COLD_FLOORS = {row: Row(f"floor-{row.name}", f"Floor: {row.title}") for row in COLD}
BEYOND = (
    Row("ex-write", "ibv_wr_*: WRITE"),
    Row("ex-read", "ibv_wr_*: READ"),
    Row("ex-write-32", "ibv_wr_*: WRITE, batch of 32"),
    Row("ex-empty", "Extended CQ: empty"),
    Row("ex-acked", "Extended CQ: sends, one ACK for all, batch 1"),
    Row("ex-acked-16", "Extended CQ: sends, one ACK for all, batch 16"),
    Row("ex-received", "Extended CQ: receives, batch 1"),
    Row("ex-received-16", "Extended CQ: receives, batch 16"),
    Row("inline", "Post SEND, 64 bytes inline"),
    Row("td-write", "Thread domain: post WRITE"),
    Row("td-received", "Thread domain: poll receives, batch 1"),
    Row("reposted", "Poll a receive and post it again, batch 1"),
    Row("srq-reposted", "The same through an SRQ, batch 1"),
    Row("reposted-16", "Poll a receive and post it again, batch 16"),
    Row("srq-reposted-16", "The same through an SRQ, batch 16"),
    Row("ud-send", "UD: post SEND"),
    Row("ud-sent-16", "UD: poll sends, batch 16"),
    Row("ud-received-16", "UD: poll receives, batch 16"),
    Row("raw-send", "Raw Ethernet: post send"),
    Row("raw-recv", "Raw Ethernet: post receive"),
    Row("raw-sent-16", "Raw Ethernet: poll sends, batch 16"),
    Row("raw-received-16", "Raw Ethernet: poll receives, batch 16"),
)
FLOORS = (
    Row("floor", "Floor: one WQE and one doorbell"),
    Row("floor-locked", "Floor: the same under a spinlock"),
    Row("floor-calls", "Floor: the empty calls of ibv_wr_*"),
    Row("floor-calls-32", "Floor: the same, batch of 32"),
    Row("floor-poll-calls", "Floor: the empty calls of an extended CQ, batch 1"),
    Row("floor-poll-calls-16", "Floor: the same, batch 16"),
)
# Each has a twin with 6,400 QPs on the CQ.
GROWING = tuple(row for row in CLASSIC if row.name in ("write", "empty", "each", "received-16"))
CROWDED = tuple(Row(f"{row.name}-6400qp", f"{row.title}, 6,400 QPs") for row in GROWING)
# The steps of `mana-bench lives`, in its order, and the sizes of crowd that are compared.
LIFE = (Row("create", "Create"), Row("err", "Modify to ERR"), Row("destroy", "Destroy"))
CROWDS = (1000, 10000)
