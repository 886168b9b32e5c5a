/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The tests inspect their own process, so that they choose what happens between two snapshots. */
#ifndef LOOK_H
#define LOOK_H

#include "report.h"
#include "support/connection.h"

/* For the start of main(). It turns on SRQs and the ports' counters. */
void prepare_to_look(void);

/* What these return is valid until the second call after. They run the device first. */
const struct snapshot *look(void);
const struct snapshot *look_at_requests(uint32_t qp_num, uint32_t most);

/* Takes a snapshot, and diagnoses it as if the default interval had passed since the last. */
const struct diagnosis *look_again(void);
/* The findings' names in order, such as "failed not-polled" */
const char *kinds(const struct diagnosis *found);
/* The reports of the last look_again() */
const char *as_text(bool all);
const char *as_json(void);

/* The rows of objects in the latest snapshot */
const struct context *context_row(const struct ibv_context *wanted);
const struct qp *qp_row(const struct ibv_qp *qp);
const struct qp *wq_row(const struct ibv_wq *wq);
const struct cq *cq_row(const struct ibv_cq *wanted);

#endif
