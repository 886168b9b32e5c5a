// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <inttypes.h>

#include "queue/qp.h"
#include "queue/slots.h"

void mana_fault_note(struct mana_qp *qp, uint32_t code, const struct mana_vendor_error *error,
		     const struct mana_queue *culprits, uint32_t index)
{
	enum mana_fault_stage none = MANA_FAULT_NONE;
	struct mana_fault *fault = &qp->fault;

	if (!atomic_compare_exchange_strong(&fault->stage, &none, MANA_FAULT_BEING_NOTED))
		return;
	fault->code = code;
	fault->error = error;
	fault->operation = NULL;
	if (culprits && culprits->sends) {
		const struct mana_send_slot *slot = mana_send_slot(culprits, index);

		fault->operation = mana_wc_opcode_name(slot->opcode);
		fault->wr_id = slot->wr_id;
		fault->bytes = slot->bytes;
	} else if (culprits) {
		const struct mana_recv_slot *slot = mana_recv_slot(culprits, index);

		fault->operation = mana_wc_opcode_name(IBV_WC_RECV);
		fault->wr_id = slot->wr_id;
		fault->bytes = slot->capacity;
	}
	atomic_store(&fault->stage, MANA_FAULT_NOTED);
}

void mana_fault_log(struct mana_qp *qp)
{
	const struct ibv_qp_attr *attr = &qp->attributes;
	struct mana_fault *fault = &qp->fault;

	if (!mana_fault_awaits_log(fault))
		return;

	struct mana_text where = {};

	if (attr->ah_attr.is_global) {
		mana_text_add(&where, " to QP %#x at ", attr->dest_qp_num);
		mana_text_add_gid(&where, &attr->ah_attr.grh.dgid);
	}
	mana_text_add(&where, " failed");
	if (fault->operation)
		mana_text_add(&where, " in the %s of %u bytes with wr_id 0x%" PRIx64,
			      fault->operation, fault->bytes, fault->wr_id);
	mana_log(qp->pd->context, "QP %#x%s: %s (vendor code %#x): %s", qp->verbs.qp.qp_num,
		 where.chars, fault->error->cause, fault->code, fault->error->cure);
	atomic_store(&fault->stage, MANA_FAULT_LOGGED);
}

void mana_fault_try_to_log(struct mana_qp *qp)
{
	if (!mana_fault_awaits_log(&qp->fault) || pthread_mutex_trylock(&qp->control))
		return;
	mana_fault_log(qp);
	pthread_mutex_unlock(&qp->control);
}
