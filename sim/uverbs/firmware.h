/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The commands that mana_ib sends to the adapter. Their bodies are declared where they are used,
 * in host order: both hosts that the stand-in runs on are little-endian, as the device is.
 */
#ifndef STANDIN_FIRMWARE_H
#define STANDIN_FIRMWARE_H

#include "adapter.h"

enum firmware_code {
	QUERY_MAX_RESOURCES = 2,
	ALLOCATE_RESOURCE = 22,
	DESTROY_RESOURCE = 24,
	CREATE_REGION = 25,
	ADD_REGION_PAGES = 26,
	DESTROY_REGION = 27,
	CREATE_PD = 29,
	DESTROY_PD = 30,
	CREATE_MR = 31,
	DESTROY_MR = 32,
	ALLOCATE_DM = 96,
	DESTROY_DM = 97,
	ETHERNET_CONFIG_TX = 0x20003,
	ETHERNET_CREATE_WQ = 0x20004,
	ETHERNET_DESTROY_WQ = 0x20005,
	ETHERNET_CONFIG_RX = 0x20007,
	ETHERNET_QUERY_VPORT = 0x20008,
	RNIC_GET_CAPS = 0x30001,
	RNIC_CREATE = 0x30002,
	RNIC_CONFIG_IP = 0x30004,
	RNIC_CONFIG_MAC = 0x30005,
	RNIC_CREATE_UD_QP = 0x30006,
	RNIC_DESTROY_UD_QP = 0x30007,
	RNIC_CREATE_CQ = 0x30008,
	RNIC_DESTROY_CQ = 0x30009,
	RNIC_CREATE_RC_QP = 0x3000a,
	RNIC_DESTROY_QP = 0x3000b,
	RNIC_SET_QP_STATE = 0x3000d,
	RNIC_CREATE_UC_QP = 0x30020,
};

#define NO_QUEUE_ID UINT32_MAX

/* Returns the errno that the kernel would make of the answer. */
int firmware_call(struct adapter *adapter, enum firmware_code code, uint16_t version,
		  const void *request, size_t request_bytes, void *response, size_t response_bytes);

#define FIRMWARE_ASK(adapter, code, version, request, response)                         \
	firmware_call(adapter, code, version, &(request), sizeof(request), &(response), \
		      sizeof(response))
#define FIRMWARE_TELL(adapter, code, version, request) \
	firmware_call(adapter, code, version, &(request), sizeof(request), NULL, 0)

/* Addresses go to the firmware back to front. */
void copy_reversed(uint8_t *to, const uint8_t *from, size_t bytes);
uint32_t firmware_address_family(const union ibv_gid *gid);

/* Describes pinned memory to the device as seen from `iova`. */
int region_create(struct adapter *adapter, uint64_t address, uint64_t length, uint64_t iova,
		  uint64_t *region);
/* Does nothing for 0, which is what a region's holder keeps once a device object owns it. */
void region_destroy(struct adapter *adapter, uint64_t region);

struct queue {
	uint64_t address;
	uint32_t size;
	uint32_t id;
	uint64_t region;
};

struct object;

/* Pins the ring until its owner is released, and makes it a region. */
int queue_create(struct object *owner, struct queue *queue, uint64_t address, uint32_t size);

#endif
