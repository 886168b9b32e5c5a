// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RC sends give no CQE of their own: the driver arms a PSN, and hears when it is acknowledged. */
#include "device/rnic/requester.h"

void psn_arm_fire_if_reached(struct model *model, struct qp *qp)
{
	struct requester *requester = &qp->requester;
	bool exact = setting(model, SETTING_ARMED_PSN) == ARMED_PSN_EXACT;

	if (!requester->arm.standing ||
	    !psn_before(requester->arm.psn, requester->unacknowledged_psn))
		return;
	requester->arm.standing = false;
	complete_psn(model, qp,
		     exact ? requester->arm.psn : psn_previous(requester->unacknowledged_psn),
		     requester->ack_syndrome);
}

/*
 * rdma-core's provider drops a CQE that has a NAK's syndrome, and does not arm again, which works
 * if the arm stands. A driver that ignores the syndrome works if the PSN is an acknowledged one.
 */
void psn_arm_tell_of_nak(struct model *model, struct qp *qp, uint8_t syndrome)
{
	struct requester *requester = &qp->requester;
	uint32_t choice = setting(model, SETTING_NAK_CQES);

	if (choice == NAK_CQES_NEVER || !requester->arm.standing || requester->arm.told_of_nak)
		return;
	requester->arm.told_of_nak = true;
	requester->arm.standing = choice == NAK_CQES_KEEP_ARM;
	complete_psn(model, qp,
		     requester->arm.standing ? requester->unacknowledged_psn
					     : psn_previous(requester->unacknowledged_psn),
		     syndrome);
}

/* What is wrong with an arm, or NULL. Repeating one is legal, and so is arming a stopped QP. */
static const char *fault_of(struct model *model, const struct qp *qp, uint32_t psn, uint8_t arms)
{
	const struct requester *requester = &qp->requester;

	if (arms != 1)
		return "with a count other than 1";
	if (qp->state < QP_RTS)
		return "before the QP was in RTS";
	if (qp->state == QP_RTS && !requester->halt_error &&
	    psn_before(requester->posted.psn, psn) && !send_queue_has_more(model, qp))
		return "though it lies past the next unused one";
	return NULL;
}

void psn_arm_rung(struct model *model, struct wq *wq, uint32_t value, uint8_t arms)
{
	struct qp *qp = qp_of(wq);
	struct psn_arm *arm = &qp->requester.arm;
	/* rdma-core's provider arms the application's first PSN without cutting it to 24 bits. */
	uint32_t psn = value & PSN_MASK;
	const char *fault = fault_of(model, qp, psn, arms);

	if (fault) {
		violation(model, "psn-arm", "QP %u: PSN %#x was armed %s", qp->object.id, psn,
			  fault);
		return;
	}
	if (qp->state == QP_RTS)
		task_schedule(model, &qp->send_task);
	else if (setting(model, SETTING_PSN_ARM_IN_ERROR) == ARM_IN_ERROR_IGNORED)
		return;
	if (arm->standing && setting(model, SETTING_SECOND_PSN_ARM) == SECOND_ARM_IGNORED)
		return;
	*arm = (struct psn_arm){ .standing = true, .psn = psn };
	psn_arm_fire_if_reached(model, qp);
}
