/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/adapter.h"
#include "device/rnic_hooks.h"

static const char *const core_counter_names[FIRST_RNIC_COUNTER] = {
	[COUNTER_VIOLATIONS] = "violations",
	[COUNTER_COMMANDS] = "commands",
	[COUNTER_SQ_DOORBELLS] = "sq_doorbells",
	[COUNTER_RQ_DOORBELLS] = "rq_doorbells",
	[COUNTER_PSN_DOORBELLS] = "psn_doorbells",
	[COUNTER_CQ_DOORBELLS] = "cq_doorbells",
	[COUNTER_CQES] = "cqes",
	[COUNTER_CQ_EVENTS] = "cq_events",
	[COUNTER_INTERRUPTS] = "interrupts",
	[COUNTER_WIRE_TX_FRAMES] = "wire_tx_frames",
	[COUNTER_WIRE_TX_BYTES] = "wire_tx_bytes",
	[COUNTER_WIRE_TX_DROPS] = "wire_tx_drops",
	[COUNTER_WIRE_RX_FRAMES] = "wire_rx_frames",
	[COUNTER_WIRE_RX_BYTES] = "wire_rx_bytes",
	[COUNTER_WIRE_RX_DROPS] = "wire_rx_drops",
	[COUNTER_ETH_RX_UNICAST_PACKETS] = "eth_rx_unicast_packets",
	[COUNTER_ETH_RX_UNICAST_BYTES] = "eth_rx_unicast_bytes",
	[COUNTER_ETH_RX_BROADCAST_PACKETS] = "eth_rx_broadcast_packets",
	[COUNTER_ETH_RX_BROADCAST_BYTES] = "eth_rx_broadcast_bytes",
	[COUNTER_ETH_RX_MULTICAST_PACKETS] = "eth_rx_multicast_packets",
	[COUNTER_ETH_RX_MULTICAST_BYTES] = "eth_rx_multicast_bytes",
	[COUNTER_ETH_TX_UNICAST_PACKETS] = "eth_tx_unicast_packets",
	[COUNTER_ETH_TX_UNICAST_BYTES] = "eth_tx_unicast_bytes",
	[COUNTER_ETH_TX_BROADCAST_PACKETS] = "eth_tx_broadcast_packets",
	[COUNTER_ETH_TX_BROADCAST_BYTES] = "eth_tx_broadcast_bytes",
	[COUNTER_ETH_TX_MULTICAST_PACKETS] = "eth_tx_multicast_packets",
	[COUNTER_ETH_TX_MULTICAST_BYTES] = "eth_tx_multicast_bytes",
	[COUNTER_ETH_RX_NO_WQE] = "eth_rx_no_wqe",
	[COUNTER_ETH_RX_PORT_DISABLED] = "eth_rx_port_disabled",
	[COUNTER_ETH_RX_TRUNCATED] = "eth_rx_truncated",
	[COUNTER_ETH_RX_COALESCED_CQES] = "eth_rx_coalesced_cqes",
	[COUNTER_ETH_TX_LSO_WQES] = "eth_tx_lso_wqes",
	[COUNTER_ETH_TX_WRONG_VPORT] = "eth_tx_wrong_vport",
	[COUNTER_ETH_TX_WRONG_SOURCE] = "eth_tx_wrong_source",
	[COUNTER_ETH_TX_TOO_LONG] = "eth_tx_too_long",
	[COUNTER_ETH_TX_INVALID_OOB] = "eth_tx_invalid_oob",
	[COUNTER_ETH_TX_QUEUE_ERRORS] = "eth_tx_queue_errors",
};

const char *model_counter_name(size_t index)
{
	if (index < FIRST_RNIC_COUNTER)
		return core_counter_names[index];
	index -= FIRST_RNIC_COUNTER;
	return index < rnic_counter_count ? rnic_counter_names[index] : NULL;
}

uint64_t model_counter(const struct model *model, size_t index)
{
	return index < MAX_COUNTERS ? model->counters[index] : 0;
}

bool model_counter_by_name(const struct model *model, const char *name, uint64_t *value)
{
	for (size_t i = 0; model_counter_name(i); i++) {
		if (!strcmp(model_counter_name(i), name)) {
			*value = model_counter(model, i);
			return true;
		}
	}
	return false;
}
