// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The rollback trailer, which follows the ring of an RC QP's requester SQ. Left is the position
 * past the newest request that the driver has completed, and Right the start of the newest that it
 * has posted. The driver goes on changing both while the device reads them.
 */
#include "device/rnic/requester.h"

#define TRAILER_SIGNATURE 0x4b424c52
#define POSITION_BITS 27
#define MAX_WALKS 8

enum trailer_word {
	SIGNATURE,
	SIZE,
	LEFT,
	RIGHT,
	TRAILER_WORDS
};

bool trailer_read(struct model *model, const struct qp *qp, struct trailer *trailer)
{
	const struct wq *ring = &qp->queues[REQUESTER_SQ].wq;
	uint32_t words[TRAILER_WORDS];

	dma_fence();
	for (size_t i = 0; i < TRAILER_WORDS; i++) {
		uint8_t word[4];

		if (!region_read(model, ring->region, ring->bytes + 4 * i, word, sizeof(word)))
			return false;
		words[i] = get_le32(word);
	}
	if (words[SIGNATURE] != TRAILER_SIGNATURE || words[SIZE] != TRAILER_BYTES ||
	    (words[LEFT] | words[RIGHT]) >> POSITION_BITS) {
		violation(model, "bad-trailer", "QP %u: %#x %#x %#x %#x is no rollback trailer",
			  qp->object.id, words[SIGNATURE], words[SIZE], words[LEFT], words[RIGHT]);
		return false;
	}
	trailer->left = words[LEFT] * WQE_UNIT_BYTES;
	trailer->right = words[RIGHT] * WQE_UNIT_BYTES;
	return true;
}

static bool reject(struct model *model, const struct qp *qp, const char *name, uint32_t position,
		   const char *fault)
{
	violation(model, "bad-trailer", "QP %u: %s, at unit %#x, %s", qp->object.id, name,
		  position / WQE_UNIT_BYTES, fault);
	return false;
}

static bool check_left(struct model *model, const struct qp *qp, uint32_t left)
{
	const struct requester *requester = &qp->requester;

	if (position_before(requester->oldest.position, left))
		return reject(model, qp, "Left", left,
			      "is past a request that is not acknowledged");
	if (requester->posted.position - left > qp->queues[REQUESTER_SQ].wq.bytes)
		return reject(model, qp, "Left", left, "names a slot that has been used again");
	return true;
}

bool trailer_check(struct model *model, const struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	struct trailer trailer;

	if (!trailer_read(model, qp, &trailer) || !check_left(model, qp, trailer.left))
		return false;
	if (trailer.right == requester->newest_position)
		return true;

	/* The driver may have posted more since, with the doorbell still on its way. */
	if (trailer.right - requester->posted.position < qp->queues[REQUESTER_SQ].wq.bytes &&
	    send_queue_has_more(model, qp))
		return true;
	return reject(model, qp, "Right", trailer.right, "is not the start of the newest WQE");
}

/* Steps over the requests that are acknowledged, but that the driver has not yet completed. */
static bool walk(struct model *model, const struct qp *qp, uint32_t left, struct cursor *at)
{
	const struct cursor *oldest = &qp->requester.oldest;

	for (at->position = left; !position_before(oldest->position, at->position);) {
		uint32_t bytes = request_peek(model, qp, at);

		if (!bytes)
			break;
		if (!psn_before(at->ssn, oldest->ssn))
			return !memcmp(at, oldest, sizeof(*at));
		at->position += bytes;
	}
	return false;
}

bool trailer_find_oldest(struct model *model, const struct qp *qp, struct cursor *oldest)
{
	struct trailer trailer;

	if (!trailer_read(model, qp, &trailer))
		return false;

	/* A walk goes astray if the driver reuses slots meanwhile, but then Left has moved. */
	for (unsigned int walks = 0; walks < MAX_WALKS; walks++) {
		uint32_t left = trailer.left;

		if (!check_left(model, qp, left))
			return false;
		if (walk(model, qp, left, oldest))
			return true;
		if (!trailer_read(model, qp, &trailer))
			return false;
		if (trailer.left == left)
			break;
	}
	return reject(model, qp, "Left", trailer.left,
		      "does not lead to the oldest request that is not acknowledged");
}
