/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/wq.h"

#include <stdlib.h>

#include "device/adapter.h"

#define MAX_RING_BYTES (1u << 30)
#define SUBTYPES 4
#define GSI_RQ_ID 1 /* below every group */
#define WQE_HEADER_BYTES 8
#define SGE_BYTES 16

/* The queues whose ids differ only in their low two bits. */
struct wq_group {
	struct wq *members[SUBTYPES];
	unsigned int count;
};

bool is_ring(const struct region *region, uint64_t bytes)
{
	return is_power_of_two(bytes) && bytes >= PAGE_BYTES && bytes <= MAX_RING_BYTES &&
	       bytes <= region->bytes && region->first_offset % PAGE_BYTES == 0;
}

static struct id_table *groups_of(struct model *model, const struct wq *wq)
{
	return wq->is_send ? &model->sq_groups : &model->rq_groups;
}

bool wq_open(struct model *model, struct wq *wq, const struct wq *sibling, unsigned int subtype)
{
	struct wq_group *group;
	uint32_t group_id;

	if (sibling) {
		group_id = sibling->id / SUBTYPES;
		group = id_find(groups_of(model, wq), group_id);
	} else {
		group = calloc(1, sizeof(*group));
		if (!group || !id_alloc(groups_of(model, wq), group, &group_id)) {
			free(group);
			return false;
		}
	}
	group->members[subtype] = wq;
	group->count++;
	wq->id = group_id * SUBTYPES + subtype;
	return true;
}

bool wq_open_gsi(struct model *model, struct wq *rq)
{
	if (model->gsi_rq)
		return false;
	model->gsi_rq = rq;
	rq->id = GSI_RQ_ID;
	return true;
}

void wq_close(struct model *model, struct wq *wq)
{
	if (wq == model->gsi_rq) {
		model->gsi_rq = NULL;
		wq->id = 0;
	}
	if (!wq->id)
		return;

	struct wq_group *group = id_find(groups_of(model, wq), wq->id / SUBTYPES);

	group->members[wq->id % SUBTYPES] = NULL;
	if (!--group->count) {
		id_release(groups_of(model, wq), wq->id / SUBTYPES);
		free(group);
	}
	wq->id = 0;
}

struct wq *wq_find(const struct model *model, bool is_send, uint32_t id)
{
	if (!is_send && id == GSI_RQ_ID)
		return model->gsi_rq;

	const struct wq_group *group =
		id_find(is_send ? &model->sq_groups : &model->rq_groups, id / SUBTYPES);

	return group ? group->members[id % SUBTYPES] : NULL;
}

void wq_ring(struct model *model, struct wq *wq, uint32_t producer, uint8_t wqe_count)
{
	uint32_t old_producer = wq->producer;

	if (producer % WQE_UNIT_BYTES || (int32_t)(producer - old_producer) < 0) {
		violation(model, "bad-doorbell",
			  "%s %#x went from position %#x to %#x, which is not whole units forward",
			  wq_kind(wq), wq->id, old_producer, producer);
		return;
	}
	if (producer - wq->released > wq->bytes) {
		violation(model, "ring-overfilled", "%s %#x was given %u bytes, and holds %u",
			  wq_kind(wq), wq->id, producer - wq->released, wq->bytes);
		return;
	}
	wq->producer = producer;
	if (wq->rung)
		wq->rung(model, wq, old_producer, wqe_count);
}

void wq_expect_no_count(struct model *model, const struct wq *wq, uint8_t wqe_count)
{
	if (wqe_count)
		violation(model, "bad-doorbell", "%s %#x takes no WQE count, and was given %u",
			  wq_kind(wq), wq->id, wqe_count);
}

static bool ring_read(struct model *model, const struct wq *wq, uint32_t position, uint8_t *to,
		      uint32_t bytes)
{
	uint32_t offset = position & (wq->bytes - 1);
	uint32_t before_end = MIN(bytes, wq->bytes - offset);

	return region_read(model, wq->region, offset, to, before_end) &&
	       region_read(model, wq->region, 0, to + before_end, bytes - before_end);
}

static bool malformed(struct model *model, const struct wq *wq, const struct wqe *wqe,
		      const char *reason)
{
	violation(model, "bad-wqe", "the WQE at %#x of %s %#x, with header %08x %08x, %s",
		  wqe->position, wq_kind(wq), wq->id, wqe->header[0], wqe->header[1], reason);
	return false;
}

bool wq_fetch(struct model *model, const struct wq *wq, uint32_t position, struct wqe *wqe)
{
	static const uint8_t oob_bytes_by_code[8] = { [2] = 8, [6] = 24, [7] = 32 };

	wqe->position = position;
	dma_fence();
	if (!ring_read(model, wq, position, wqe->raw, WQE_UNIT_BYTES))
		return false;
	wqe->header[0] = get_le32(wqe->raw);
	wqe->header[1] = get_le32(wqe->raw + 4);
	wqe->sge_count = bits(wqe->header[1], 7, 0);
	wqe->oob_bytes = oob_bytes_by_code[bits(wqe->header[1], 10, 8)];
	if (!wqe->oob_bytes)
		return malformed(model, wq, wqe, "has an unknown OOB size");
	if (!wqe->sge_count)
		return malformed(model, wq, wqe, "has no SGE");
	if (bit(wqe->header[1], 31))
		return malformed(model, wq, wqe, "holds inline data, whose format is not known");

	uint32_t first_sge = roundup(WQE_HEADER_BYTES + wqe->oob_bytes, SGE_BYTES);

	wqe->bytes = roundup(first_sge + wqe->sge_count * SGE_BYTES, WQE_UNIT_BYTES);
	if (wqe->bytes > (wq->is_send ? WQE_MAX_SEND_BYTES : WQE_MAX_RECEIVE_BYTES))
		return malformed(model, wq, wqe, "has too many SGEs");
	if (wqe->bytes > wq->producer - position)
		return malformed(model, wq, wqe, "runs past the doorbell's position");
	if (!ring_read(model, wq, position + WQE_UNIT_BYTES, wqe->raw + WQE_UNIT_BYTES,
		       wqe->bytes - WQE_UNIT_BYTES))
		return false;
	for (size_t i = 0; i < wqe->sge_count; i++) {
		const uint8_t *sge = wqe->raw + first_sge + i * SGE_BYTES;

		wqe->sges[i] = (struct sge){ get_le64(sge), get_le32(sge + 8), get_le32(sge + 12) };
	}
	return true;
}
