// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Where packets leave and enter the RNIC. It has one port: the adapter's first. */
#include "device/rnic/datagram.h"
#include "device/rnic/requester.h"
#include "device/rnic/responder.h"
#include "device/rnic_hooks.h"

#define RNIC_PORT 0

int rnic_find_gid(const struct rnic *rnic, const uint8_t gid[ROCE_GID_BYTES])
{
	for (unsigned int i = 0; i < rnic->gid_count; i++)
		if (!memcmp(rnic->gids[i], gid, ROCE_GID_BYTES))
			return (int)i;
	return -1;
}

static bool is_own_mac(const struct rnic *rnic, const uint8_t mac[ROCE_MAC_BYTES])
{
	return rnic->has_mac && !memcmp(rnic->mac, mac, ROCE_MAC_BYTES);
}

void rnic_transmit(struct model *model, const struct roce_path *path,
		   const struct roce_packet *packet)
{
	uint8_t frame[ROCE_MAX_FRAME];
	size_t bytes = roce_build(frame, path, packet);

	count(model, COUNTER_ROCE_TX_PACKETS, 1);
	count(model, COUNTER_ROCE_TX_BYTES, bytes);
	count(model, sent_bytes_counter(packet->transport), packet->payload_bytes);
	if (is_own_mac(model->rnic, path->destination_mac))
		model_receive(model, RNIC_PORT, frame, bytes);
	else
		wire_transmit(model, RNIC_PORT, frame, bytes);
}

static bool is_from_peer(const struct qp *qp, const struct roce_path *path)
{
	const struct roce_path *outward = &qp->attributes.path;

	return !memcmp(path->source_gid, outward->destination_gid, ROCE_GID_BYTES) &&
	       !memcmp(path->destination_gid, outward->source_gid, ROCE_GID_BYTES);
}

/* False if no QP wants the packet. */
static bool deliver(struct model *model, const uint8_t *frame, const struct roce_path *path,
		    const struct roce_packet *packet)
{
	struct qp *qp = qp_find(model, packet->destination_qp);

	if (!qp || qp->transport != packet->transport ||
	    (qp->state != QP_RTR && qp->state != QP_RTS))
		return false;
	if (qp->transport == ROCE_UD)
		return datagram_receive(model, qp, frame, packet);
	if (!is_from_peer(qp, path))
		return false;

	if (packet->operation != ROCE_ACKNOWLEDGE && packet->operation != ROCE_READ_RESPONSE)
		responder_receive(model, qp, packet);
	else if (qp->transport == ROCE_RC && qp->state == QP_RTS)
		requester_receive(model, qp, packet);
	else
		return false;
	return true;
}

bool rnic_receive(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes)
{
	struct roce_packet packet;
	struct roce_path path;
	enum roce_verdict verdict;

	if (!model->rnic || port != RNIC_PORT || bytes < ROCE_MAC_BYTES ||
	    !is_own_mac(model->rnic, frame))
		return false;
	verdict = roce_parse(frame, bytes, &path, &packet);
	if (verdict == ROCE_FOREIGN || rnic_find_gid(model->rnic, path.destination_gid) < 0)
		return false;

	count(model, COUNTER_ROCE_RX_PACKETS, 1);
	count(model, COUNTER_ROCE_RX_BYTES, bytes);
	if (verdict == ROCE_DAMAGED)
		count(model, COUNTER_ROCE_DAMAGED, 1);
	else if (!deliver(model, frame, &path, &packet))
		count(model, COUNTER_ROCE_DROPPED, 1);
	return true;
}
