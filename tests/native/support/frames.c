// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "frames.h"

#include <net/ethernet.h>

#define IPV4_HEADER_BYTES 20
#define IPV6_HEADER_BYTES 40
#define IPV4_CHECKSUM_AT 10

static struct frame frames[16];
static size_t frame_count;

static void put16(uint8_t *to, size_t value)
{
	to[0] = value >> 8;
	to[1] = value;
}

static size_t get16(const uint8_t *from)
{
	return from[0] << 8 | from[1];
}

static uint16_t ones_sum(uint32_t sum, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

/* The two addresses end the IP header. */
static size_t address_bytes(const struct frame *frame)
{
	return frame->options.ipv6 ? 32 : 8;
}

static size_t checksum_offset(const struct frame *frame)
{
	return frame->transport_offset + (frame->options.protocol == IPPROTO_TCP ? 16 : 6);
}

static uint16_t transport_sum(const struct frame *like, const uint8_t *bytes, size_t length)
{
	size_t start = like->transport_offset - address_bytes(like);

	return ones_sum(like->options.protocol + length - like->transport_offset, bytes + start,
			length - start);
}

static void write_ip_header(struct frame *frame)
{
	uint8_t *ip = frame->bytes + frame->ip_offset;

	fill_randomly(frame->bytes + frame->transport_offset - address_bytes(frame),
		      address_bytes(frame), 7);
	if (frame->options.ipv6) {
		ip[0] = 0x60;
		put16(ip + 4, frame->length - frame->transport_offset);
		ip[6] = frame->options.protocol;
		ip[7] = 64;
	} else {
		ip[0] = 0x45;
		put16(ip + 2, frame->length - frame->ip_offset);
		ip[8] = 64;
		ip[9] = frame->options.protocol;
		put16(ip + IPV4_CHECKSUM_AT, ~ones_sum(0, ip, IPV4_HEADER_BYTES));
	}
}

struct frame make_frame_with(struct frame_options options)
{
	const uint8_t to[] = STANDIN_MAC(options.to_adapter, options.to_port);
	const uint8_t from[] = STANDIN_MAC(9, 9);
	bool is_tcp = options.protocol == IPPROTO_TCP;
	struct frame frame = { .options = options };
	uint8_t *transport;

	frame.ip_offset = ETH_HLEN + (options.vlan ? 4 : 0);
	frame.transport_offset =
		frame.ip_offset + (options.ipv6 ? IPV6_HEADER_BYTES : IPV4_HEADER_BYTES);
	frame.payload_offset = frame.transport_offset + (is_tcp ? 20 : 8);
	frame.length = frame.payload_offset + options.payload_bytes;
	assert_true(frame.length <= sizeof(frame.bytes));

	memcpy(frame.bytes, to, ETH_ALEN);
	memcpy(frame.bytes + ETH_ALEN, from, ETH_ALEN);
	if (options.vlan) {
		put16(frame.bytes + 12, ETHERTYPE_VLAN);
		put16(frame.bytes + 14, options.vlan);
	}
	put16(frame.bytes + frame.ip_offset - 2, options.ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	write_ip_header(&frame);

	transport = frame.bytes + frame.transport_offset;
	put16(transport, options.source_port);
	put16(transport + 2, 9);
	if (is_tcp)
		put16(transport + 12, 0x5010); /* five words long; ACK */
	else
		put16(transport + 4, frame.length - frame.transport_offset);
	fill_randomly(frame.bytes + frame.payload_offset, options.payload_bytes,
		      options.source_port);
	put16(frame.bytes + checksum_offset(&frame),
	      ~transport_sum(&frame, frame.bytes, frame.length));
	return frame;
}

void spoil_checksums(struct frame *frame)
{
	frame->bytes[checksum_offset(frame)] ^= 0x55;
	if (!frame->options.ipv6)
		frame->bytes[frame->ip_offset + IPV4_CHECKSUM_AT] ^= 0x55;
}

bool is_well_formed(const struct frame *like, const uint8_t *bytes, size_t length)
{
	const uint8_t *ip = bytes + like->ip_offset;

	if (transport_sum(like, bytes, length) != 0xffff)
		return false;
	if (like->options.ipv6)
		return get16(ip + 4) == length - like->transport_offset;
	return get16(ip + 2) == length - like->ip_offset &&
	       ones_sum(0, ip, IPV4_HEADER_BYTES) == 0xffff;
}

uint32_t frame_hash(const struct frame *frame, const uint8_t *key)
{
	const uint8_t *input = frame->bytes + frame->transport_offset - address_bytes(frame);
	uint32_t window = get16(key) << 16 | get16(key + 2);
	uint32_t hash = 0;

	for (size_t i = 0; i < 8 * (address_bytes(frame) + 4); i++) {
		if (input[i / 8] & 0x80 >> i % 8)
			hash ^= window;
		window = window << 1 | (key[4 + i / 8] >> (7 - i % 8) & 1);
	}
	return hash;
}

static void record(void *unused, const uint8_t *bytes, size_t length)
{
	if (frame_count < COUNT_OF(frames) && length <= MAX_FRAME_BYTES) {
		memcpy(frames[frame_count].bytes, bytes, length);
		frames[frame_count].length = length;
	}
	frame_count++;
}

void capture_frames(void)
{
	frame_count = 0;
	standin_capture(record, NULL);
}

size_t captured_count(void)
{
	return frame_count;
}

const struct frame *captured(size_t index)
{
	assert_true(index < frame_count && index < COUNT_OF(frames));
	return &frames[index];
}

void expect_captured(size_t index, const struct frame *frame)
{
	assert_int_equal(captured(index)->length, frame->length);
	assert_memory_equal(captured(index)->bytes, frame->bytes, frame->length);
}
