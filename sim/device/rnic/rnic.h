/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The RNIC of one adapter: its addresses, its CQs and its port. */
#ifndef RNIC_RNIC_H
#define RNIC_RNIC_H

#include "device/cq.h"
#include "device/rnic/roce.h"
#include "device/rnic/tables.h"

#define RNIC_MAX_GIDS 16

struct rnic {
	struct object object;
	uint32_t fatal_eq;
	bool error_cqes;
	bool has_mac;
	uint8_t mac[ROCE_MAC_BYTES];
	unsigned int gid_count;
	uint8_t gids[RNIC_MAX_GIDS][ROCE_GID_BYTES];
};

struct rnic_cq {
	struct object object;
	struct cq cq;
};

extern const struct object_type rnic_cq_type;

/* Every command but the first two starts with the RNIC's handle. Reports one that is not. */
bool names_rnic(struct model *model, const struct command *command);

/* The GID's place in the table, or -1. */
int rnic_find_gid(const struct rnic *rnic, const uint8_t gid[ROCE_GID_BYTES]);
void rnic_transmit(struct model *model, const struct roce_path *path,
		   const struct roce_packet *packet);

static inline enum rnic_counter sent_bytes_counter(enum roce_transport transport)
{
	if (transport == ROCE_UD)
		return COUNTER_UD_TX_BYTES;
	return transport == ROCE_RC ? COUNTER_RC_TX_BYTES : COUNTER_UC_TX_BYTES;
}

static inline enum rnic_counter received_bytes_counter(enum roce_transport transport)
{
	return sent_bytes_counter(transport) + 1;
}

/* The device takes addresses with their last byte first. */
static inline void copy_reversed(uint8_t *to, const uint8_t *from, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		to[i] = from[bytes - 1 - i];
}

#endif
