/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The counters that ethtool shows. */
#include "device/ethernet/ethernet.h"
#include "device/ethernet/vport.h"

enum destination_kind {
	UNICAST,
	BROADCAST,
	MULTICAST,
	DESTINATION_KINDS,
};

static enum destination_kind destination_kind(const uint8_t *frame)
{
	if (!memcmp(frame, "\xff\xff\xff\xff\xff\xff", MODEL_MAC_BYTES))
		return BROADCAST;
	return frame[0] & 1 ? MULTICAST : UNICAST;
}

void count_frame(struct model *model, enum core_counter unicast_packets, const uint8_t *frame,
		 size_t bytes)
{
	unsigned int packets = unicast_packets + 2 * destination_kind(frame);

	count(model, packets, 1);
	count(model, packets + 1, bytes);
}

/* All bytes, then packets and bytes for each kind of destination. */
static void put_traffic(uint8_t *to, const uint64_t *counters)
{
	uint64_t bytes = 0;

	for (size_t kind = 0; kind < DESTINATION_KINDS; kind++) {
		put_le64(to + 8 + 16 * kind, counters[2 * kind]);
		put_le64(to + 16 + 16 * kind, counters[2 * kind + 1]);
		bytes += counters[2 * kind + 1];
	}
	put_le64(to, bytes);
}

static uint32_t query_function(struct model *model, const struct command *command)
{
	const uint64_t *counters = model->counters;
	uint8_t *response = command->response;

	put_le64(response, get_le64(command->request));
	put_le64(response + 8, counters[COUNTER_ETH_RX_NO_WQE]);
	put_le64(response + 16, counters[COUNTER_ETH_RX_PORT_DISABLED]);
	put_traffic(response + 24, &counters[COUNTER_ETH_RX_UNICAST_PACKETS]);
	put_le64(response + 96, counters[COUNTER_ETH_TX_WRONG_VPORT]);
	put_le64(response + 120, counters[COUNTER_ETH_TX_WRONG_SOURCE]);
	put_le64(response + 144, counters[COUNTER_ETH_TX_TOO_LONG]);
	put_le64(response + 152, counters[COUNTER_ETH_TX_INVALID_OOB]);
	put_traffic(response + 160, &counters[COUNTER_ETH_TX_UNICAST_PACKETS]);
	put_le64(response + 216, counters[COUNTER_ETH_TX_QUEUE_ERRORS]);
	return MODEL_STATUS_OK;
}

/* All traffic is of class 0, and nothing pauses. */
static uint32_t query_wire(struct model *model, const struct command *command)
{
	const uint64_t *counters = model->counters;
	uint8_t *response = command->response;

	put_le64(response, get_le64(command->request));
	put_le64(response + 8, counters[COUNTER_WIRE_RX_DROPS]);
	put_le64(response + 16, counters[COUNTER_WIRE_TX_DROPS]);
	put_le64(response + 24, counters[COUNTER_WIRE_RX_FRAMES]);
	put_le64(response + 32, counters[COUNTER_WIRE_TX_FRAMES]);
	put_le64(response + 152, counters[COUNTER_WIRE_RX_BYTES]);
	put_le64(response + 160, counters[COUNTER_WIRE_TX_BYTES]);
	return MODEL_STATUS_OK;
}

const struct command_handler statistics_commands[] = {
	{ 0x20002, "query function statistics", 8, query_function },
	{ 0x2000c, "query wire statistics", 8, query_wire },
	{ 0 },
};
