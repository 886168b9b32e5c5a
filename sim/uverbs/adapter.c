// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "adapter.h"

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>

#include "device/bytes.h"
#include "events.h"
#include "firmware.h"
#include "machine.h"
#include "referee.h"

#define MAX_SEND_WQE_BYTES 512
#define MAX_RECV_WQE_BYTES 256
#define FEATURE_HAS_ERROR_CQES (1u << 4)
#define FEATURE_ALL_PORTS (1u << 6)
#define FEATURE_WANTS_ERROR_CQES (1u << 1)
#define ADD_ADDRESS 1

/* Bus addresses are this process's own addresses. */
static bool dma_read(void *unused, uint64_t address, void *to, size_t bytes)
{
	if (bytes == 4 && address % 4 == 0) {
		uint32_t word =
			atomic_load_explicit((_Atomic uint32_t *)address, memory_order_acquire);

		memcpy(to, &word, 4);
	} else {
		memcpy(to, (const void *)address, bytes);
	}
	return true;
}

static bool dma_write(void *unused, uint64_t address, const void *from, size_t bytes)
{
	if (bytes == 4 && address % 4 == 0) {
		uint32_t word;

		memcpy(&word, from, 4);
		atomic_store_explicit((_Atomic uint32_t *)address, word, memory_order_release);
	} else {
		memcpy((void *)address, from, bytes);
	}
	return true;
}

/* Events come through an EQ with no ring, so there is nothing to interrupt for. */
static void interrupt(void *unused, unsigned int vector)
{
}

static uint64_t now_ns(void *unused)
{
	return machine.now;
}

static void transmit(void *opaque, unsigned int port, const uint8_t *frame, size_t bytes)
{
	const struct adapter *adapter = opaque;

	wire_send(machine.wire, adapter->ports[port].switch_port, frame, bytes);
}

static void receive(void *opaque, const uint8_t *frame, size_t bytes)
{
	const struct port *port = opaque;

	model_receive(port->adapter->model, port->index, frame, bytes);
}

static void violation(void *unused, const char *rule, const char *text)
{
	referee_report(rule, text);
}

static void deliver_event(void *opaque, const struct model_event *event)
{
	struct adapter *adapter = opaque;
	struct event_source *source;

	if (event->type == MODEL_EVENT_COMPLETION) {
		source = event_source_find(&adapter->cqs_by_id, event->data[0]);
		if (source)
			event_source_raise_completion(source);
	} else if (event->type == MODEL_EVENT_QP_FATAL) {
		source = event_source_find(&adapter->qps_by_number, event->data[0]);
		if (source)
			event_source_raise_async(source, IBV_EVENT_QP_FATAL);
	}
}

static void must_succeed(int error, const char *step)
{
	if (error)
		machine_die("the model refused to %s: %s", step, strerror(error));
}

bool gid_is_ipv4(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid);
}

static __be64 interface_id(const uint8_t *mac)
{
	const uint8_t eui64[] = { mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5] };

	return htobe64(get_be64(eui64));
}

__be64 device_guid(const struct device *device)
{
	return device->is_rnic ? interface_id(device->adapter->ports[0].mac) : 0;
}

static void add_addresses(struct adapter *adapter, unsigned int index)
{
	struct {
		uint64_t rnic;
		uint32_t operation;
		uint8_t mac[MODEL_MAC_BYTES], reserved[6];
	} add_mac = { .rnic = adapter->rnic_handle, .operation = ADD_ADDRESS };
	struct {
		uint64_t rnic;
		uint32_t operation, family;
		uint8_t address[16];
	} add_ip = { .rnic = adapter->rnic_handle, .operation = ADD_ADDRESS };

	copy_reversed(add_mac.mac, adapter->ports[0].mac, MODEL_MAC_BYTES);
	must_succeed(FIRMWARE_TELL(adapter, RNIC_CONFIG_MAC, 1, add_mac), "add a MAC address");

	adapter->gids[0] = (union ibv_gid){ .raw = { 0xfe, 0x80 } };
	adapter->gids[0].global.interface_id = interface_id(adapter->ports[0].mac);
	adapter->gids[1] = (union ibv_gid){ .raw = { [10] = 0xff, 0xff, 192, 0, 2, index + 1 } };
	for (int i = 0; i < ADAPTER_GIDS; i++) {
		add_ip.family = firmware_address_family(&adapter->gids[i]);
		copy_reversed(add_ip.address, adapter->gids[i].raw, sizeof(add_ip.address));
		must_succeed(FIRMWARE_TELL(adapter, RNIC_CONFIG_IP, 1, add_ip), "add an address");
	}
}

static void probe_rnic(struct adapter *adapter, unsigned int index)
{
	struct device *device = &adapter->rnic;
	struct {
		uint32_t highest_ids[3], qps, cqs, mrs, pds, inbound_reads, outbound_reads;
		uint32_t windows, srqs;
		uint32_t requester_sq_bytes, responder_sq_bytes;
		uint32_t requester_rq_bytes, responder_rq_bytes;
		uint32_t send_sge, recv_sge, inline_bytes;
		uint64_t features;
	} caps;
	struct {
		uint32_t eq_id, reserved;
		uint64_t features;
	} create = { .eq_id = adapter->eq_id };

	if (firmware_call(adapter, RNIC_GET_CAPS, 1, NULL, 0, &caps, sizeof(caps)))
		return; /* an adapter without RDMA */

	*device = (struct device){ .adapter = adapter, .exists = true, .is_rnic = true };
	snprintf(device->name, sizeof(device->name), "mana_%u", index);
	device->ports = !kernel_has(HAS_ETHERNET_DEVICE) || caps.features & FEATURE_ALL_PORTS
				? ADAPTER_PORTS
				: 1;
	device->limits = (struct limits){
		.qps = caps.qps,
		.cqs = caps.cqs,
		.mrs = caps.mrs,
		.pds = caps.pds,
		.qp_wr = MIN(caps.requester_sq_bytes / MAX_SEND_WQE_BYTES,
			     caps.requester_rq_bytes / MAX_RECV_WQE_BYTES),
		.send_sge = caps.send_sge,
		.recv_sge = caps.recv_sge,
	};
	if (kernel_has(HAS_READ_LIMITS)) {
		device->limits.inbound_reads = caps.inbound_reads;
		device->limits.outbound_reads = caps.outbound_reads;
	}

	if (kernel_has(HAS_ERROR_CQES) && caps.features & FEATURE_HAS_ERROR_CQES)
		create.features = FEATURE_WANTS_ERROR_CQES;
	must_succeed(FIRMWARE_ASK(adapter, RNIC_CREATE, 2, create, adapter->rnic_handle),
		     "start the RNIC");
	add_addresses(adapter, index);
}

static void probe_ethernet(struct adapter *adapter, unsigned int index)
{
	struct device *device = &adapter->ethernet;
	struct {
		uint32_t status, sqs, rqs, cqs, eqs, doorbells, mrs, unused[3];
	} most;
	struct {
		uint32_t unused[4];
		uint8_t mac[8];
		uint64_t handle;
	} vport;

	for (uint32_t i = 0; i < ADAPTER_PORTS; i++) {
		must_succeed(FIRMWARE_ASK(adapter, ETHERNET_QUERY_VPORT, 1, i, vport),
			     "describe a port");
		adapter->ports[i].handle = vport.handle;
	}
	if (!kernel_has(HAS_ETHERNET_DEVICE))
		return;

	must_succeed(firmware_call(adapter, QUERY_MAX_RESOURCES, 1, NULL, 0, &most, sizeof(most)),
		     "state its limits");
	*device = (struct device){ .adapter = adapter, .exists = true, .ports = ADAPTER_PORTS };
	snprintf(device->name, sizeof(device->name), "manae_%u", index);
	/* The constants are those of mana_eth_query_adapter_caps() in Linux. */
	device->limits = (struct limits){
		.qps = MIN(most.sqs, most.rqs),
		.cqs = most.cqs,
		.mrs = most.mrs,
		.pds = 0x6000,
		.qp_wr = 2048,
		.send_sge = ETHERNET_MAX_SEND_SGE,
		.recv_sge = 15,
	};
}

void adapter_start(struct adapter *adapter, unsigned int index)
{
	struct model_config config = {
		.host = { adapter, dma_read, dma_write, interrupt, now_ns, transmit, violation },
		.settings = &machine.settings[index],
		.ports = ADAPTER_PORTS,
	};
	int eq_id;

	*adapter = (struct adapter){ 0 };
	for (unsigned int i = 0; i < ADAPTER_PORTS; i++) {
		struct port *port = &adapter->ports[i];

		*port = (struct port){ .adapter = adapter,
				       .index = i,
				       .switch_port = wire_attach(machine.wire, receive, port),
				       .mac = STANDIN_MAC(index, i + 1) };
		memcpy(config.mac[i], port->mac, MODEL_MAC_BYTES);
	}
	adapter->model = model_create(&config);
	eq_id = adapter->model ? model_open_eq(adapter->model, deliver_event, adapter) : -1;
	if (eq_id < 0)
		machine_die("cannot create the model");
	adapter->eq_id = eq_id;

	probe_ethernet(adapter, index);
	probe_rnic(adapter, index);
	adapter->kernel_objects = model_live_objects(adapter->model, NULL, NULL);
}

void adapter_stop(struct adapter *adapter)
{
	for (unsigned int i = 0; i < ADAPTER_PORTS; i++)
		wire_detach(machine.wire, adapter->ports[i].switch_port);
	model_destroy(adapter->model);
}

struct device *device_by_minor(unsigned int minor)
{
	struct adapter *adapter = &machine.adapters[minor % STANDIN_ADAPTERS];
	struct device *device = minor < STANDIN_ADAPTERS ? &adapter->rnic : &adapter->ethernet;

	return minor < DEVICE_MINORS && device->exists ? device : NULL;
}
