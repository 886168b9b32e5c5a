// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * RoCE has no service levels, and mlx5 reports a datagram's kind of IP in `sl` instead. UCX 1.18
 * relies on that, and drops IPv4 without it. The CQE does not tell, so this looks at the GRH that
 * the adapter has put in the receive's buffers.
 */
#include "rdma/origin.h"
#include "queue/keys.h"
#include "queue/sge.h"

enum network {
	NETWORK_UNKNOWN,
	NETWORK_IPV6,
	NETWORK_IPV4,
};

#define IPV4_HEADER_BYTES 20
#define IPV4_FIRST_BYTE 0x45

static bool is_ipv4_header(const uint8_t *header)
{
	uint32_t sum = 0;

	if (header[0] != IPV4_FIRST_BYTE)
		return false;
	for (int i = 0; i < IPV4_HEADER_BYTES; i += 2)
		sum += header[i] << 8 | header[i + 1];
	return sum % 0xffff == 0;
}

/* IPv4 fills only the last half, and the first may be left from an earlier datagram. */
static enum network network_of(const uint8_t grh[MANA_GRH_BYTES])
{
	return grh[0] >> 4 != 6 || is_ipv4_header(grh + MANA_GRH_BYTES - IPV4_HEADER_BYTES)
		       ? NETWORK_IPV4
		       : NETWORK_IPV6;
}

void mana_add_origin(struct ibv_wc *wc, const struct mana_rdma_qp *qp, struct mana_origin origin)
{
	struct ibv_sge sges[GDMA_MAX_RECV_SGES];
	uint32_t count = mana_read_scatter_wqe(&qp->rq.base.queue.ring, origin.position, sges);
	uint8_t grh[MANA_GRH_BYTES];

	wc->wc_flags |= IBV_WC_GRH;
	wc->src_qp = origin.qp_num;
	wc->sl = mana_keys_read(qp->base.qp.pd, sges, count, grh, sizeof(grh)) ? network_of(grh)
									       : NETWORK_UNKNOWN;
}
