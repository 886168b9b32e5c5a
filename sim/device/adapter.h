/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The state of one adapter, and the services that all of its parts use. */
#ifndef DEVICE_ADAPTER_H
#define DEVICE_ADAPTER_H

#include "device/bytes.h"
#include "device/channel.h"
#include "device/id_table.h"
#include "device/model.h"
#include "device/object.h"
#include "device/schedule.h"

enum core_setting {
	SETTING_RDMA,
	SETTING_MAX_QUEUES,
	SETTING_MAX_CQS,
	SETTING_MAX_MRS,
	SETTING_MAX_PDS,
	SETTING_MAX_PAGES,
	SETTING_DEVICE_MEMORY,
	SETTING_HUGE_PAGES,
	SETTING_MAX_MTU,
	SETTING_VPORT_OFFSET,
	SETTING_SOURCE_CHECK,
	SETTING_NEW_CQ,
	SETTING_REPEATED_CQ_INDEX,
	SETTING_BACKWARD_CQ_ARM,
	SETTING_UNRUNG_CQ,
	SETTING_LONG_VPORT_FIELD,
	SETTING_RECEIVE_COALESCING,
	FIRST_RNIC_SETTING,
};

enum core_counter {
	COUNTER_VIOLATIONS,
	COUNTER_COMMANDS,
	COUNTER_SQ_DOORBELLS,
	COUNTER_RQ_DOORBELLS,
	COUNTER_PSN_DOORBELLS,
	COUNTER_CQ_DOORBELLS,
	COUNTER_CQES,
	COUNTER_CQ_EVENTS,
	COUNTER_INTERRUPTS,
	COUNTER_WIRE_TX_FRAMES,
	COUNTER_WIRE_TX_BYTES,
	COUNTER_WIRE_TX_DROPS,
	COUNTER_WIRE_RX_FRAMES,
	COUNTER_WIRE_RX_BYTES,
	COUNTER_WIRE_RX_DROPS,
	/* Each direction's packets and bytes stay in this order; see count_frame(). */
	COUNTER_ETH_RX_UNICAST_PACKETS,
	COUNTER_ETH_RX_UNICAST_BYTES,
	COUNTER_ETH_RX_BROADCAST_PACKETS,
	COUNTER_ETH_RX_BROADCAST_BYTES,
	COUNTER_ETH_RX_MULTICAST_PACKETS,
	COUNTER_ETH_RX_MULTICAST_BYTES,
	COUNTER_ETH_TX_UNICAST_PACKETS,
	COUNTER_ETH_TX_UNICAST_BYTES,
	COUNTER_ETH_TX_BROADCAST_PACKETS,
	COUNTER_ETH_TX_BROADCAST_BYTES,
	COUNTER_ETH_TX_MULTICAST_PACKETS,
	COUNTER_ETH_TX_MULTICAST_BYTES,
	COUNTER_ETH_RX_NO_WQE,
	COUNTER_ETH_RX_PORT_DISABLED,
	COUNTER_ETH_RX_TRUNCATED,
	COUNTER_ETH_RX_COALESCED_CQES,
	COUNTER_ETH_TX_LSO_WQES,
	COUNTER_ETH_TX_WRONG_VPORT,
	COUNTER_ETH_TX_WRONG_SOURCE,
	COUNTER_ETH_TX_TOO_LONG,
	COUNTER_ETH_TX_INVALID_OOB,
	COUNTER_ETH_TX_QUEUE_ERRORS,
	FIRST_RNIC_COUNTER,
};

#define MAX_COUNTERS 128
#define DOORBELL_PAGES ((MODEL_BAR0_BYTES - MODEL_DOORBELL_BASE) / MODEL_DOORBELL_PAGE_BYTES)
#define KERNEL_DOORBELL_PAGE 0
#define FIRST_CQ_ID 1

struct model {
	struct model_host host;
	struct model_settings settings;
	uint64_t counters[MAX_COUNTERS];

	unsigned int port_count;
	uint8_t mac[MODEL_MAX_PORTS][MODEL_MAC_BYTES];
	bool link_up;

	STAILQ_HEAD(, received_frame) inbox;
	size_t inbox_frames;
	TAILQ_HEAD(, task) tasks;
	struct timer *timers;

	TAILQ_HEAD(object_list, object) objects;
	struct id_table handles;
	uint32_t handle_serial;
	struct id_table sq_groups, rq_groups, cqs, eqs, short_pds, long_pds, keys;
	struct object *doorbell_pages[DOORBELL_PAGES];
	struct object *devices[2]; /* Ethernet and the RNIC, while registered */
	uint8_t key_serial;
	uint64_t pages_held;
	uint64_t device_memory_held;

	const char *running_command;
	uint8_t mailbox[32];
	struct channel *channel;
	struct channel_ids former_channel; /* 0 unless the driver closed one since the last reset */
	struct vport *vports;
	struct wq *gsi_rq;
	struct rnic *rnic; /* rnic/ sets and clears it */
};

static inline uint32_t setting(const struct model *model, unsigned int index)
{
	return model->settings.values[index];
}

static inline void count(struct model *model, unsigned int counter, uint64_t amount)
{
	model->counters[counter] += amount;
}

static inline uint64_t now_ns(const struct model *model)
{
	return model->host.now_ns(model->host.context);
}

/* The referee: tells the host that the driver broke `rule`. */
void violation(struct model *model, const char *rule, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Puts a frame on a port's wire, unless the link is down. To loop one back, use model_receive(). */
void wire_transmit(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes);

/* True for a doorbell page that the kernel, or a context that it opened, may use. */
bool doorbell_page_exists(const struct model *model, uint32_t page);

#endif
