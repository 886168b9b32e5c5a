/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Where a datagram goes, as the adapter reads it. Documentation/hardware.md gives the evidence. */
#ifndef MANA_RDMA_ADDRESS_H
#define MANA_RDMA_ADDRESS_H

#include <net/ethernet.h>

#include <infiniband/verbs.h>

#include "hw/gdma.h"

/* The kernel gives each address this much room and alignment, so the adapter may need them. */
#define RDMA_ADDRESS_SLOT_BYTES 64

/* The addresses are stored backwards. */
struct rdma_address {
	uint8_t destination_ip[16];
	uint8_t destination_mac[ETH_ALEN];
	__le16 source_port;
	uint8_t source_ip[16];
	__le32 route;
	__le32 reserved;
};

static_assert(sizeof(struct rdma_address) == 48, "the first SGE of a UD send has this length");

/* Each send copies the address, so a handle needs no registered memory. */
struct mana_ah {
	struct ibv_ah ibv;
	struct rdma_address address;
};

MANA_INLINE const struct mana_ah *to_mana_ah(const struct ibv_ah *ah)
{
	return (const struct mana_ah *)ah;
}

/* Finds the next hop's MAC, which may take seconds if nobody answers. */
int mana_resolve_address(struct ibv_context *context, struct ibv_ah_attr *attr,
			 const union ibv_gid *source, struct rdma_address *address);

#endif
