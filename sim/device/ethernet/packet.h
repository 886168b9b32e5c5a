/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Finds the IP and transport headers of a frame. */
#ifndef DEVICE_ETHERNET_PACKET_H
#define DEVICE_ETHERNET_PACKET_H

#include <net/ethernet.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ETHERTYPE_OFFSET 12
#define VLAN_TAG_BYTES 4
#define IPV4_CHECKSUM_OFFSET 10
#define IPV6_HEADER_BYTES 40
#define TCP_CHECKSUM_OFFSET 16
#define UDP_CHECKSUM_OFFSET 6

/* Offsets count from the frame's start, and all that they name lies within the frame. */
struct packet {
	unsigned int ip_version; /* 4, 6, or 0 if there is no whole IP header */
	size_t ip;
	size_t addresses;     /* the source, then the destination */
	size_t address_bytes; /* of both */
	bool has_extensions;
	uint8_t protocol; /* TCP or UDP with a whole header and in no fragment, or else 0 */
	size_t transport; /* the end of the IP headers */
	size_t end;	  /* of the IP packet, before any padding */
};

/* The frame has at least an Ethernet header. An IP length of 0, as in LSO, means all of it. */
struct packet packet_parse(const uint8_t *frame, size_t bytes);

#endif
