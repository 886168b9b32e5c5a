// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "datagrams.h"

#include <endian.h>

int try_post_built(const struct endpoint *endpoint, struct send_wr *send)
{
	struct ibv_send_wr *bad = NULL;
	int error = ibv_post_send(endpoint->qp, &send->wr, &bad);

	assert_ptr_equal(bad, error ? &send->wr : NULL);
	return error;
}

void set_peer_address(const struct endpoint *endpoint)
{
	ibv_wr_set_ud_addr(ibv_qp_to_qp_ex(endpoint->qp), endpoint->ah, endpoint->peer->qp->qp_num,
			   endpoint->peer->options.qkey);
}

struct ibv_wc expect_datagram_with(const struct endpoint *receiver, const struct endpoint *sender,
				   struct request request)
{
	struct ibv_wc wc = expect_success(receiver->recv_cq, request.wr_id);

	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.qp_num, receiver->qp->qp_num);
	assert_int_equal(wc.src_qp, sender->qp->qp_num);
	assert_int_equal(wc.byte_len, GRH_BYTES + request.length);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH | (request.immediate ? IBV_WC_WITH_IMM : 0));
	if (request.immediate)
		assert_int_equal(be32toh(wc.imm_data), request.immediate);
	/* ibv_init_ah_from_wc() copies these into the address of a reply. */
	assert_int_equal(wc.slid | wc.dlid_path_bits | wc.pkey_index, 0);
	assert_int_equal(memcmp(receiver->buffer + request.offset + GRH_BYTES,
				sender->buffer + request.remote_offset, request.length),
			 0);
	return wc;
}
