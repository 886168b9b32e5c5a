/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A switch port for another kind of NIC, in the framing of QEMU's "-netdev stream". */
#ifndef MANASIM_NIC_H
#define MANASIM_NIC_H

#include "connection.h"
#include "wire.h"

struct nic {
	struct wire *wire;
	int port;
	struct connection *connection;
	uint64_t dropped; /* frames that its client was too slow to take */
};

/* Its owner is a struct nic. */
extern const struct service nic_service;

void nic_attach(struct nic *nic, struct wire *wire);

#endif
