// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire_format.h"

struct trailer read_trailer(struct ibv_qp *qp)
{
	struct standin_queue sq = standin_qp_queue(qp, STANDIN_REQUESTER_SQ);
	struct trailer trailer;

	memcpy(&trailer, sq.buffer + sq.size - TRAILER_BYTES, sizeof(trailer));
	return trailer;
}

uint32_t ring_word(struct standin_queue queue, uint32_t position)
{
	uint32_t ring_bytes = queue.size & ~TRAILER_BYTES;
	uint32_t word;

	memcpy(&word, queue.buffer + position % ring_bytes, sizeof(word));
	return word;
}

unsigned int take_doorbells_at(uint32_t offset, struct standin_doorbell *last)
{
	struct standin_doorbell doorbell;
	unsigned int count = 0;

	while (standin_take_doorbells(&doorbell, 1)) {
		if (doorbell.offset != offset)
			continue;
		count++;
		if (last)
			*last = doorbell;
	}
	return count;
}

unsigned int take_all_doorbells(void)
{
	struct standin_doorbell doorbell;
	unsigned int count = 0;

	while (standin_take_doorbells(&doorbell, 1))
		count++;
	return count;
}

void inject_ack(const struct endpoint *endpoint, uint32_t psn)
{
	const uint32_t cqe[STANDIN_CQE_WORDS] = { CQE_PSN_REACHED, 0, psn & PSN_MASK };

	standin_inject_cqe(endpoint->send_cq,
			   standin_qp_queue(endpoint->qp, STANDIN_REQUESTER_RQ).id, false, cqe);
}

void inject_error(const struct endpoint *endpoint, enum standin_queue_kind queue,
		  uint32_t vendor_error, uint32_t psn)
{
	const uint32_t cqe[STANDIN_CQE_WORDS] = { CQE_ERROR | vendor_error << 8, 0,
						  psn & PSN_MASK };
	bool from_rq = queue == STANDIN_REQUESTER_RQ || queue == STANDIN_RESPONDER_RQ;
	bool responder = queue == STANDIN_RESPONDER_SQ || queue == STANDIN_RESPONDER_RQ;

	standin_inject_cqe(responder ? endpoint->recv_cq : endpoint->send_cq,
			   standin_qp_queue(endpoint->qp, queue).id, !from_rq, cqe);
}
