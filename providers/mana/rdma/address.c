// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/context.h"
#include "queue/path.h"
#include "rdma/address.h"

#define ROUTE_HOP_LIMIT GENMASK(7, 0)
#define ROUTE_DSCP GENMASK(25, 20)
#define ROUTE_IS_IPV6 BIT(31)

#define IPV4_OFFSET 12 /* in a GID */

static void copy_backwards(uint8_t *to, const uint8_t *from, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		to[i] = from[bytes - 1 - i];
}

static bool is_multicast(const union ibv_gid *gid)
{
	return mana_gid_is_ipv4(gid) ? gid->raw[IPV4_OFFSET] >> 4 == 0xe : gid->raw[0] == 0xff;
}

int mana_resolve_address(struct ibv_context *context, struct ibv_ah_attr *attr,
			 const union ibv_gid *source, struct rdma_address *address)
{
	const struct ibv_global_route *route = &attr->grh;
	bool is_ipv4 = mana_gid_is_ipv4(source);
	size_t start = is_ipv4 ? IPV4_OFFSET : 0;
	uint8_t mac[ETH_ALEN];

	if (is_multicast(&route->dgid))
		return mana_refuse(context, EOPNOTSUPP,
				   "the adapter has no multicast: send to each peer's own GID");
	/* Its errors are a mixture of errnos and libnl's codes. */
	if (ibv_resolve_eth_l2_from_gid(context, attr, mac, NULL))
		return mana_refuse_path(context, EHOSTUNREACH, "ibv_create_ah", attr);

	*address = (struct rdma_address){
		.source_port = htole16(ibv_flow_label_to_udp_sport(route->flow_label)),
		.route = htole32(FIELD_PREP(ROUTE_HOP_LIMIT, route->hop_limit) |
				 FIELD_PREP(ROUTE_DSCP, route->traffic_class >> 2) |
				 (is_ipv4 ? 0 : ROUTE_IS_IPV6)),
	};
	/* Of an IPv4 GID only the last four bytes turn round. The destination keeps its prefix. */
	memcpy(address->destination_ip, route->dgid.raw, start);
	copy_backwards(address->destination_ip + start, route->dgid.raw + start,
		       sizeof(*source) - start);
	copy_backwards(address->source_ip + start, source->raw + start, sizeof(*source) - start);
	copy_backwards(address->destination_mac, mac, sizeof(mac));
	return 0;
}
