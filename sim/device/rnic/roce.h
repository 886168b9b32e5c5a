/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* RoCE v2 frames: Ethernet, IP and UDP around InfiniBand's transport headers. */
#ifndef RNIC_ROCE_H
#define RNIC_ROCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROCE_MAC_BYTES 6
#define ROCE_GID_BYTES 16
#define ROCE_GRH_BYTES 40
#define ROCE_MAX_PAYLOAD 4096
#define ROCE_MAX_FRAME (ROCE_MAX_PAYLOAD + 128)

/* PSNs and MSNs are 24-bit serial numbers. */
#define PSN_MASK 0xffffffU
#define PSN_HALF 0x800000U

static inline uint32_t psn_add(uint32_t psn, uint32_t count)
{
	return (psn + count) & PSN_MASK;
}

static inline uint32_t psn_previous(uint32_t psn)
{
	return (psn - 1) & PSN_MASK;
}

static inline uint32_t psn_distance(uint32_t from, uint32_t to)
{
	return (to - from) & PSN_MASK;
}

static inline bool psn_before(uint32_t psn, uint32_t other)
{
	return psn_distance(other, psn) >= PSN_HALF;
}

/* An empty message still takes a packet. */
static inline uint32_t roce_packet_count(uint64_t bytes, uint32_t mtu)
{
	return bytes ? (uint32_t)((bytes + mtu - 1) / mtu) : 1;
}

enum roce_transport {
	ROCE_RC = 0x00,
	ROCE_UC = 0x20,
	ROCE_UD = 0x60,
};

enum roce_operation {
	ROCE_SEND,
	ROCE_WRITE,
	ROCE_READ_REQUEST,
	ROCE_READ_RESPONSE,
	ROCE_ACKNOWLEDGE,
	ROCE_UNSUPPORTED,
};

/* The last packet of a message may carry one more word. */
enum roce_extra {
	ROCE_NO_EXTRA,
	ROCE_IMMEDIATE,
	ROCE_INVALIDATE,
};

/* The top three bits of a syndrome give its kind; the rest a credit count, a delay or a reason. */
#define SYNDROME_KIND 0xe0
#define SYNDROME_ACK 0x00
#define SYNDROME_RNR 0x20
#define SYNDROME_ACK_NO_CREDITS 0x1f
#define SYNDROME_NAK_SEQUENCE 0x60
#define SYNDROME_NAK_INVALID_REQUEST 0x61
#define SYNDROME_NAK_REMOTE_ACCESS 0x62
#define SYNDROME_NAK_REMOTE_OPERATION 0x63

/* Addresses are in network order. An IPv4 address is held as its GID, ::ffff:a.b.c.d. */
struct roce_path {
	uint8_t source_mac[ROCE_MAC_BYTES];
	uint8_t destination_mac[ROCE_MAC_BYTES];
	uint8_t source_gid[ROCE_GID_BYTES];
	uint8_t destination_gid[ROCE_GID_BYTES];
	bool ipv6;
	uint8_t hop_limit;
	uint8_t dscp;
	uint16_t source_port;
	uint32_t flow_label;
};

struct roce_packet {
	enum roce_transport transport;
	enum roce_operation operation;
	enum roce_extra extra;
	bool first;
	bool last;
	bool solicited;
	bool ack_request;
	uint32_t destination_qp;
	uint32_t psn;
	uint32_t extra_word;

	/* Datagrams */
	uint32_t qkey;
	uint32_t source_qp;

	/* The first packet of a WRITE, and a READ request */
	uint64_t address;
	uint32_t rkey;
	uint32_t total_bytes;

	/* Acknowledgements, and the first and last packets of a READ response */
	uint8_t syndrome;
	uint32_t msn;

	const uint8_t *payload;
	uint32_t payload_bytes;
};

enum roce_verdict {
	ROCE_FOREIGN,
	ROCE_DAMAGED,
	ROCE_INTACT,
};

/* Returns the length of the frame. */
size_t roce_build(uint8_t frame[ROCE_MAX_FRAME], const struct roce_path *path,
		  const struct roce_packet *packet);

/* Fills the addresses of `path` unless the frame is foreign, and `packet` if it is intact. */
enum roce_verdict roce_parse(const uint8_t *frame, size_t bytes, struct roce_path *path,
			     struct roce_packet *packet);

/* The bytes that a datagram's receiver finds before the payload, from an intact frame. */
void roce_copy_grh(uint8_t grh[ROCE_GRH_BYTES], const uint8_t *frame);

uint8_t roce_opcode(const struct roce_packet *packet);
void roce_gid_from_ipv4(uint8_t gid[ROCE_GID_BYTES], const uint8_t address[4]);

#endif
