# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Mistakes that a maintainer could make in providers/mana.

Each replaces a piece of text that stands exactly once in its file, a path from that folder.
"""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str = ""
    sanitizer: str = "address"


# fmt: off
BUGS = [
    # Dropped masks
    Bug("ssn_unmasked", "send.h", "(at->index + 1) & RDMA_SEQUENCE_MASK", "at->index + 1"),
    Bug("cq_doorbell_unmasked", "cq_notify.c", "(index & (period - 1))", "index"),
    Bug("uc_position_unmasked", "rdma_cqe.c", " & RDMA_CQE_UC_POSITION"),
    Bug("fragment_field_unmasked", "packet.c", " & IPV4_IS_FRAGMENT"),
    Bug("purge_copies_owner_bits", "cq_members.c",
        "(mana_cqe_trailer(to) & owner_bits)", "(mana_cqe_trailer(from) & owner_bits)"),

    # Wraps and bounds
    Bug("psns_compared_without_wrap", "rdma_sends.h",
        "!is_before(psn, mana_slot_end_psn(mana_sq_slot(sq, index)))",
        "psn >= mana_slot_end_psn(mana_sq_slot(sq, index))"),
    Bug("map_removal_off_by_one", "qp_map.c",
        "map->mask) >= ((i - hole)", "map->mask) > ((i - hole)"),
    Bug("packets_off_by_one", "send.h", "(bytes - (bytes != 0))", "bytes"),

    # Missed arms and wakes
    Bug("psn_not_rearmed_at_end_of_poll", "poll_ex.c",
        "\tmana_cq_pay_psn_arm(cq);\n\tmana_unlock", "\tmana_unlock"),
    Bug("psn_not_rearmed_after_failed_call", "rdma_qp_state.c", "mana_sq_arm_psn(&qp->sq);"),
    Bug("flush_wakes_no_sleeper", "flush.c", "mana_cq_wake(cq);", ";"),
    Bug("cq_not_rearmed_after_failed_unbind", "cq_notify.c",
        "cq->wants_event && !unbound", "false"),

    # State that outlives its connection, and bad cleanup
    Bug("reset_keeps_trailer", "rdma_qp_state.c", "store_relaxed(&sq->trailer->right, 0);"),
    Bug("abort_keeps_reads", "post_wr.c", "sq->reads.position = sq->reads_rung;"),
    Bug("purge_keeps_flush_index", "cq_members.c", "mana_cq_restart_flushes(cq);"),
    Bug("failed_create_leaks_bounce", "bounce.c", "\t\tmana_buf_free(buf);\n"),
    Bug("inline_overwrites_busy_slot", "send.c",
        "mana_queue_is_full(&sq->queue, sq->queue.head)", "false"),

    # Locks left out, and weak ordering
    Bug("arming_stopped_without_lock", "rdma_qp_state.c",
        "mana_lock(&qp->sq.queue.cq->lock);\n\tqp->sq.arms_psn = false;\n"
        "\tmana_unlock(&qp->sq.queue.cq->lock);", "qp->sq.arms_psn = false;", "thread"),
    Bug("flush_request_without_lock", "flush.c",
        "mana_lock(&queue->cq->notify_lock);\n\tenlist(queue);\n"
        "\tmana_unlock(&queue->cq->notify_lock);", "enlist(queue);", "thread"),
    Bug("sends_retired_relaxed", "rdma_sends.h",
        "store_release(&sq->queue.retired", "store_relaxed(&sq->queue.retired", "thread"),
]
# fmt: on
