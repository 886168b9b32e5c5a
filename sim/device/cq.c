/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/cq.h"

#include "device/adapter.h"
#include "device/eq.h"

/* Enough to catch a ring that was not cleared, without reading all of a huge one. */
#define CLEARED_ENTRIES_CHECKED 1024

static uint32_t entries(const struct cq *cq)
{
	return cq->bytes / MODEL_CQE_BYTES;
}

/* Indices count modulo eight laps. */
static uint32_t index_mask(const struct cq *cq)
{
	return entries(cq) * OWNER_LAPS - 1;
}

static void check_cleared(struct model *model, const struct cq *cq)
{
	for (uint64_t i = 0; i < MIN(entries(cq), CLEARED_ENTRIES_CHECKED); i++) {
		uint32_t trailer;

		if (!region_read(model, cq->region, i * MODEL_CQE_BYTES + CQE_PAYLOAD_BYTES,
				 &trailer, sizeof(trailer)))
			return;
		if (le32toh(trailer) >> OWNER_SHIFT) {
			violation(model, "cq-not-cleared", "entry %u of new CQ %#x has owner bits",
				  (unsigned int)i, cq->id);
			return;
		}
	}
}

bool cq_open(struct model *model, struct cq *cq)
{
	if (!id_alloc(&model->cqs, cq, &cq->id))
		return false;
	cq->produced = entries(cq);
	cq->produced_when_rung = cq->produced;
	cq->last_index = entries(cq);
	cq->was_rung = false;
	cq->armed = setting(model, SETTING_NEW_CQ);
	check_cleared(model, cq);
	return true;
}

void cq_close(struct model *model, struct cq *cq)
{
	if (cq->id)
		id_release(&model->cqs, cq->id);
	cq->id = 0;
}

static void raise_event(struct model *model, struct cq *cq)
{
	cq->armed = false;
	count(model, COUNTER_CQ_EVENTS, 1);
	eq_post(model, cq->eq_id, MODEL_EVENT_COMPLETION, cq->id);
}

static void produce(struct model *model, struct cq *cq, const uint8_t *payload, uint32_t trailer)
{
	uint64_t offset = cq->produced % entries(cq) * MODEL_CQE_BYTES;
	uint32_t lap = cq->produced / entries(cq);

	if (region_write(model, cq->region, offset, payload, CQE_PAYLOAD_BYTES))
		region_publish(model, cq->region, offset + CQE_PAYLOAD_BYTES,
			       trailer + (lap << OWNER_SHIFT));
	cq->produced++;
	count(model, COUNTER_CQES, 1);
	if (cq->armed)
		raise_event(model, cq);
}

void cq_post(struct model *model, struct cq *cq, const struct wq *source,
	     const uint8_t payload[CQE_PAYLOAD_BYTES])
{
	produce(model, cq, payload, source->id | (uint32_t)source->is_send << 24);
}

bool model_inject_cqe(struct model *model, uint32_t cq_id, const uint8_t cqe[MODEL_CQE_BYTES])
{
	struct cq *cq = id_find(&model->cqs, cq_id);

	if (cq)
		produce(model, cq, cqe, get_le32(cqe + CQE_PAYLOAD_BYTES));
	return cq;
}

/* True if the arm is lost to the laps that passed without a doorbell. */
static bool lost_to_silence(struct model *model, const struct cq *cq)
{
	if (cq->produced - cq->produced_when_rung <= index_mask(cq))
		return false;
	/* DPDK leaves an Ethernet CQ unrung for as long as it polls. */
	if (cq->is_rnic)
		violation(model, "cq-unrung", "CQ %#x is armed after eight laps with no doorbell",
			  cq->id);
	return setting(model, SETTING_UNRUNG_CQ);
}

/* `behind` is how far the doorbell's index trails the producer. */
static bool moves_backward(const struct cq *cq, uint32_t behind)
{
	uint64_t last_behind = ((cq->produced_when_rung - cq->last_index) & index_mask(cq)) +
			       (cq->produced - cq->produced_when_rung);

	return behind > last_behind;
}

void cq_ring(struct model *model, struct cq *cq, uint32_t index, bool arm)
{
	uint32_t behind = (cq->produced - index) & index_mask(cq);

	if (index > index_mask(cq)) {
		violation(model, "bad-doorbell", "index %u of CQ %#x is not taken modulo %u", index,
			  cq->id, index_mask(cq) + 1);
		return;
	}
	/* Modulo eight laps, more than four behind cannot be told from ahead. */
	if (behind > entries(cq) * OWNER_LAPS / 2) {
		violation(model, "cq-index-ahead", "CQ %#x was rung with index %u, ahead of its %u",
			  cq->id, index, (uint32_t)cq->produced & index_mask(cq));
		return;
	}

	bool lost = arm && lost_to_silence(model, cq);

	if (cq->was_rung && index == cq->last_index && !setting(model, SETTING_REPEATED_CQ_INDEX))
		return;
	if (arm && setting(model, SETTING_BACKWARD_CQ_ARM) && moves_backward(cq, behind))
		return;
	cq->was_rung = true;
	cq->last_index = index;
	cq->produced_when_rung = cq->produced;
	cq->armed = arm && !lost && behind <= entries(cq);
	if (arm && behind > entries(cq))
		violation(model, "cq-overrun", "CQ %#x of %u entries was armed %u entries behind",
			  cq->id, entries(cq), behind);
	if (cq->armed && behind)
		raise_event(model, cq);
}

void cq_ring_short(struct model *model, struct cq *cq, uint32_t increment, bool arm)
{
	cq_ring(model, cq, (cq->last_index + increment) & index_mask(cq), arm);
}
