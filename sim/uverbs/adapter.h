/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One PCI function, and what the kernel's drivers know of it once they have probed it. */
#ifndef STANDIN_ADAPTER_H
#define STANDIN_ADAPTER_H

#include <infiniband/verbs.h>

#include "device/model.h"

#define ADAPTER_PORTS 2
#define ADAPTER_GIDS 2
#define ADAPTER_COMP_VECTORS 8
#define ETHERNET_MAX_SEND_SGE 30

struct adapter;
struct pd;

struct port {
	struct adapter *adapter;
	unsigned int index;
	int switch_port;
	uint8_t mac[MODEL_MAC_BYTES];
	uint64_t handle;
	struct pd *owner;
};

struct limits {
	uint32_t qps, cqs, mrs, pds;
	uint32_t qp_wr, send_sge, recv_sge;
	uint32_t inbound_reads, outbound_reads;
};

/* A verbs device. On Linux 6.12 an adapter has one, which serves both RDMA and Ethernet. */
struct device {
	struct adapter *adapter;
	bool exists;
	bool is_rnic;
	char name[16];
	unsigned int ports;
	struct limits limits;
};

struct adapter {
	struct model *model;
	bool netdev_is_up;
	struct port ports[ADAPTER_PORTS];
	struct device rnic, ethernet;
	union ibv_gid gids[ADAPTER_GIDS];
	uint64_t rnic_handle;
	uint32_t eq_id;
	size_t kernel_objects; /* what the model holds with no context open */
	/* Search trees of struct event_source. */
	void *cqs_by_id, *qps_by_number;
};

void adapter_start(struct adapter *adapter, unsigned int index);
void adapter_stop(struct adapter *adapter);

/* The device behind /dev/infiniband/uverbs<minor>, or NULL. */
#define DEVICE_MINORS (2 * STANDIN_ADAPTERS)
struct device *device_by_minor(unsigned int minor);
__be64 device_guid(const struct device *device);

bool gid_is_ipv4(const union ibv_gid *gid);

#endif
