// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "polls.h"

#include <fcntl.h>

#include "support/fixture.h"

int poll_extended(struct ibv_cq_ex *cq, int most, struct ibv_wc *wcs)
{
	int error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 });
	int count = 0;

	if (error)
		return error == ENOENT ? 0 : -error;
	do {
		wcs[count++] = (struct ibv_wc){
			.wr_id = cq->wr_id,
			.status = cq->status,
			.opcode = ibv_wc_read_opcode(cq),
			.vendor_err = ibv_wc_read_vendor_err(cq),
			.byte_len = ibv_wc_read_byte_len(cq),
			.imm_data = ibv_wc_read_imm_data(cq),
			.qp_num = ibv_wc_read_qp_num(cq),
			.src_qp = ibv_wc_read_src_qp(cq),
			.wc_flags = ibv_wc_read_wc_flags(cq),
		};
	} while (count < most && !ibv_next_poll(cq));
	ibv_end_poll(cq);
	return count;
}

struct ibv_cq_ex *create_extended_cq(struct ibv_context *context, uint32_t entries, uint32_t flags)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = own(ibv_create_comp_channel(context)),
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM |
			    IBV_WC_EX_WITH_SRC_QP,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = flags,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(context, &attr);

	own(ibv_cq_ex_to_cq(cq));
	assert_int_equal(fcntl(attr.channel->fd, F_SETFL, O_NONBLOCK), 0);
	return cq;
}

void destroy_with_channel(struct ibv_cq *cq)
{
	struct ibv_comp_channel *channel = cq->channel;

	destroy(cq);
	destroy(channel);
}
