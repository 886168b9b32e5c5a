/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the adapter does to a frame on its way out: checksums and TCP segmentation. */
#ifndef DEVICE_ETHERNET_OFFLOAD_H
#define DEVICE_ETHERNET_OFFLOAD_H

#include "device/ethernet/packet.h"

/* As a send descriptor asks for them. */
struct offloads {
	bool is_ipv4, is_ipv6;
	bool ip_checksum, tcp_checksum, udp_checksum;
	size_t transport; /* valid only with tcp_checksum */
};

/* Where one segment lies in a large send. */
struct segment {
	uint32_t number;
	uint32_t payload_offset;
	bool is_last;
};

/* Each returns NULL, or why the request does not fit the frame. */
const char *offload_checksums(const struct offloads *offloads, uint8_t *frame, size_t bytes);
/* The frame is the large send's headers, then this segment's payload. */
const char *offload_segment(const struct offloads *offloads, struct segment segment, uint8_t *frame,
			    size_t header_bytes, size_t bytes);

#endif
