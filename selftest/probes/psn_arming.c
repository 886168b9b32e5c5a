// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How an RC requester reports progress. */
#include "probes.h"
#include "rnic.h"

#define WRITES 4
#define SYNDROME_RNR 1
#define NO_CREDIT_COUNT 0x1f

static bool arm_fires(struct watched *watched, uint32_t psn, struct cqe *cqe)
{
	arm_psn(watched, psn);
	return find_type(&watched->cq[SEND_SIDE], CQE_PSN_REACHED, cqe);
}

static struct cqe arm_acknowledged_psn(void)
{
	struct watched watched = open_after_writes(WRITES);
	struct cqe cqe;

	if (!arm_fires(&watched, FIRST_PSN + 1, &cqe))
		fail("arming an acknowledged PSN gave no CQE");
	return cqe;
}

void probe_acknowledged_psn_arm(void)
{
	arm_acknowledged_psn();
	observe("fires");
}

void probe_armed_psn(void)
{
	struct cqe cqe = arm_acknowledged_psn();

	if (cqe_psn(&cqe) == FIRST_PSN + 1)
		observe("exact");
	else if (cqe_psn(&cqe) == FIRST_PSN + WRITES - 1)
		observe("cumulative");
	else
		observe("other: %d past the armed PSN", (int)cqe_psn(&cqe) - FIRST_PSN - 1);
}

bool honours_second_psn_arm(void)
{
	struct watched watched = open_after_writes(WRITES);
	struct cqe cqe;

	if (arm_fires(&watched, FIRST_PSN + WRITES, &cqe))
		fail("arming an unused PSN gave a CQE");
	return arm_fires(&watched, FIRST_PSN + 1, &cqe);
}

void probe_second_psn_arm(void)
{
	observe(honours_second_psn_arm() ? "replaces" : "ignored");
}

void probe_psn_arm_in_error(void)
{
	struct watched watched = open_after_writes(WRITES);
	struct cqe cqe;

	/* Behind the provider's back, as it might arm a PSN itself on the way. */
	check_ok(modify_state_directly(watched.near->qp, IBV_QPS_ERR));
	observe(arm_fires(&watched, FIRST_PSN + 1, &cqe) ? "fires" : "ignored");
}

void probe_nak_cqes(void)
{
	struct watched watched = open_watched();
	struct raw_cq *cq = &watched.cq[SEND_SIDE];
	struct cqe cqe;

	order_send(watched.near, .wr_id = 0);
	if (!find_type(cq, CQE_PSN_REACHED, &cqe)) {
		observe("never");
		return;
	}
	check_equal(field(cqe_syndrome(&cqe), 7, 5), SYNDROME_RNR);
	order_recv(watched.far, .wr_id = 0);
	expect_recv(watched.far, .wr_id = 0);
	observe(find_type(cq, CQE_PSN_REACHED, &cqe) ? "keep-arm" : "spend-arm");
}

/* The credits are the far end's, so with a peer this tells of the peer's adapter. */
void probe_receive_credits(void)
{
	struct watched watched = open_watched();
	struct cqe cqe = complete_writes(&watched, 1);

	observe(field(cqe_syndrome(&cqe), 4, 0) == NO_CREDIT_COUNT ? "none" : "counted");
}
