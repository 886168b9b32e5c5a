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
    Bug("ssn_unmasked", "rdma/wqe.h", "number & RDMA_SEQUENCE_MASK", "number"),
    Bug("cq_doorbell_unmasked", "hw/cq_ring.c",
        "(index & (cq->entries * GDMA_CQ_LAPS - 1))", "index"),
    Bug("receive_position_unmasked", "rdma/receives.h", " & RDMA_CQE_RECV_POSITION_BITS"),
    Bug("fragment_field_unmasked", "eth/packet.c", " & IPV4_IS_FRAGMENT"),

    # Wraps and bounds
    Bug("psns_compared_without_wrap", "rdma/acks.h",
        "!is_before(psn, mana_end_psn(sq, index))", "psn >= mana_end_psn(sq, index)"),
    Bug("map_removal_off_by_one", "queue/id_map.c",
        "map->mask) >= ((i - hole)", "map->mask) > ((i - hole)"),
    Bug("packets_off_by_one", "rdma/send.h", "(bytes - (bytes != 0))", "bytes"),
    Bug("withheld_receives_in_one_doorbell", "queue/receive.c",
        "rq->queue.count_unit && queue->withheld > GDMA_DOORBELL_MAX_COUNT", "false"),

    # Missed arms and wakes
    Bug("psn_not_rearmed_after_sorting", "rdma/sort.c", "\t\tmana_arm_psn(sq);\n"),
    Bug("psn_not_rearmed_after_its_answer", "rdma/usual.h", "mana_arm_next(sq, open);"),
    Bug("psn_not_rearmed_after_failed_call", "rdma/states.c", "mana_arm_psn(sq);", ";"),
    Bug("flush_wakes_no_sleeper", "queue/flush.c", "mana_cq_wake(queue->cq_ring);"),
    Bug("cq_not_rearmed_after_failed_unbind", "eth/cq.c", "if (!unbound)", "if (false)"),
    Bug("new_ring_not_armed", "queue/events.c",
        "store_release(link, ring);\n\tif (cq->may_be_armed)",
        "store_release(link, ring);\n\tif (false)"),

    # Rings, and what their CQEs say
    Bug("no_room_for_hidden_cqes", "rdma/rings.c", " + room.hidden"),
    Bug("room_never_given_back", "rdma/members.c",
        "unwatch_each_other(qp);\n\tunbook_rings(qp);", "unwatch_each_other(qp);"),
    Bug("leaver_keeps_oversubscribed_room", "rdma/members.c",
        "mana_sort_ring(queue->cq_ring);", ";"),
    Bug("events_of_a_ring_stay_counted", "queue/cq.c",
        "cq->comp_events_completed -= resp.comp_events_reported;"),
    Bug("empty_poll_sees_one_ring", "queue/cq.h", "unlikely(ring != first)", "false"),
    Bug("busy_ring_starves_the_others", "rdma/poll.c", "mana_pass_turn(cq, ring);", ";"),
    Bug("ud_qp_found_by_the_short_cuts", "rdma/origin.h", "DATAGRAM_KEY 1U", "DATAGRAM_KEY 0U"),
    Bug("other_cq_not_watched", "rdma/watch.c",
        "atomic_fetch_or(&cq->base.attention, MANA_CQ_WATCHES);"),
    Bug("last_acks_not_collected", "rdma/states.c",
        "mana_collect_last_acks(qp, announced);", "(void)announced;"),

    # State that outlives its connection, and bad cleanup
    Bug("reset_keeps_trailer", "rdma/send.c", "store_relaxed(sq->trailer_right, 0);"),
    Bug("reset_keeps_sorted_receives", "rdma/states.c", "mana_side_qp(side)->rq.sorted = 0;", ";"),
    Bug("stale_cqes_meet_next_connection", "rdma/states.c",
        "\tsort_rings(qp);\n\tatomic_store(&qp->failure_counted",
        "\tatomic_store(&qp->failure_counted"),
    Bug("abort_drops_withheld_reads", "rdma/send.c",
        "sq->queue.withheld ? sq->withheld_reads : sq->reads_rung", "sq->reads_rung"),
    Bug("failed_create_leaks_bounce", "queue/bounce.c", "\t\tmana_buf_free(buf);\n"),
    Bug("inline_overwrites_busy_slot", "rdma/send.c",
        "if (!mana_queue_room(&sq->queue, sq->head))", "if (false)"),

    # Datagrams
    Bug("addresses_share_one_slot", "rdma/datagram.h", "index & qp->sq.queue.slot_mask", "0"),
    Bug("own_qkey_set_only_at_init", "rdma/states.c",
        "if (mask & IBV_QP_QKEY)", "if (from == IBV_QPS_RESET)"),

    # Locks left out or held too long, and weak ordering
    Bug("waiter_only_yields", "queue/lock.c", "if (yielded)", "if (yielded && false)"),
    Bug("kernel_told_inside_a_batch", "rdma/drain.c", " && first != &cq->base.shown"),
    Bug("poster_at_work_overlooked", "queue/flush.c", "atomic_load(&queue->lock.held) || "),
    Bug("map_replaced_without_lock", "queue/id_map.c",
        "mana_lock(readers);\n\t*map = larger;\n\tmana_unlock(readers);", "*map = larger;",
        "thread"),
    Bug("wake_without_lock", "queue/flush.c",
        "mana_cq_wake(queue->cq_ring);\n\tmana_unlock(&cq->event_lock);",
        "mana_unlock(&cq->event_lock);\n\tmana_cq_wake(queue->cq_ring);", "thread"),
    Bug("sends_retired_relaxed", "rdma/acks.h",
        "store_release(&sq->queue.retired", "store_relaxed(&sq->queue.retired", "thread"),
]
# fmt: on
