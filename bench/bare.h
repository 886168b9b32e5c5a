/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The floor of the cold rows: QPs and CQs that answer ibv_post_send, ibv_post_recv and ibv_poll_cq
 * with no lock, check or barrier, and touch only the cache lines that any provider must. A post
 * touches the ibv_qp, the WQE and a wr_id, and a poll the CQE, the ibv_qp and the wr_id.
 */
#ifndef BENCH_BARE_H
#define BENCH_BARE_H

#include "rig.h"

void bare_open(struct rig *rig);
void bare_close(struct rig *rig);
/* Writes the CQE for the QP's oldest send or receive. */
void bare_complete(struct ibv_qp *qp, bool send);

#endif
