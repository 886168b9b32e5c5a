// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rnic.h"

struct watched watch(struct pair pair)
{
	return (struct watched){
		.near = pair.near,
		.far = pair.far,
		.cq = { view_cq(pair.near->cq[SEND_SIDE]), view_cq(pair.near->cq[RECV_SIDE]) },
	};
}

struct cqe await_type(struct raw_cq *cq, enum cqe_type type)
{
	struct cqe cqe;

	do
		cqe = await_cqe(cq);
	while (cqe_type(&cqe) != type);
	return cqe;
}

bool find_type(struct raw_cq *cq, enum cqe_type type, struct cqe *cqe)
{
	settle();
	while (read_cqe(cq, cqe))
		if (cqe_type(cqe) == type)
			return true;
	return false;
}

struct cqe complete_writes(struct watched *watched, uint32_t count)
{
	struct cqe cqe;

	order_recv(watched->far, .count = count);
	order_write(watched->near, .length = 8, .immediate = 1, .count = count);
	expect(watched->far, .opcode = IBV_WC_RECV_RDMA_WITH_IMM, .length = 8, .immediate = 1,
	       .count = count);
	cqe = await_type(&watched->cq[SEND_SIDE], CQE_PSN_REACHED);
	watched->arm_id = cqe_queue_id(&cqe);
	/* By now the last acknowledgement is back too. */
	settle();
	return cqe;
}

struct watched open_after_writes(uint32_t count)
{
	struct watched watched = open_watched();

	complete_writes(&watched, count);
	return watched;
}

void arm_psn(const struct watched *watched, uint32_t psn)
{
	ring(DOORBELL_PSN, watched->arm_id, 1, psn);
}
