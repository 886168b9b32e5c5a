// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Before a modify to ERR, libmana arms PSNs to learn which sends were acknowledged. Where a device
 * answers otherwise than the model, some of those sends are flushed instead.
 */
#include "probes.h"
#include "rnic.h"

#define WRITES 4
/* As long as libmana waits for an answer */
#define PATIENCE_MS 20

void probe_psn_arm_delay(void)
{
	struct watched watched = open_after_writes(WRITES);
	struct wait wait = start_wait_ms(PATIENCE_MS);
	struct cqe cqe;

	arm_psn(&watched, FIRST_PSN + 1);
	while (!read_cqe(&watched.cq[SEND_SIDE], &cqe)) {
		if (!keep_waiting(&wait)) {
			await_type(&watched.cq[SEND_SIDE], CQE_PSN_REACHED);
			observe("long");
			return;
		}
	}
	check_equal(cqe_type(&cqe), CQE_PSN_REACHED);
	observe("short");
}

void probe_psn_arms_in_a_row(void)
{
	struct watched watched = open_after_writes(WRITES);
	struct cqe first, second;

	arm_psn(&watched, FIRST_PSN + WRITES - 1);
	arm_psn(&watched, FIRST_PSN);
	first = await_type(&watched.cq[SEND_SIDE], CQE_PSN_REACHED);
	if (cqe_psn(&first) != FIRST_PSN + WRITES - 1)
		observe("first-overtaken");
	else if (!find_type(&watched.cq[SEND_SIDE], CQE_PSN_REACHED, &second))
		observe("merged");
	else
		observe("in-order");
}

void probe_psn_arm_before_err(void)
{
	struct watched watched = open_after_writes(WRITES);
	struct raw_cq *cq = &watched.cq[SEND_SIDE];
	struct cqe cqe;

	arm_psn(&watched, FIRST_PSN + 1);
	check_ok(modify_state_directly(watched.near->qp, IBV_QPS_ERR));
	while (read_cqe(cq, &cqe)) {
		if (cqe_type(&cqe) == CQE_PSN_REACHED) {
			observe("answered");
			return;
		}
	}
	observe(find_type(cq, CQE_PSN_REACHED, &cqe) ? "late" : "lost");
}
