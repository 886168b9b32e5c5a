// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What libmana leaves to the device, with no public source to say that the device does it. */
#include <string.h>

#include "harness/pair.h"
#include "probes.h"

#define READS 32
#define READ_BYTES 16384

void probe_loopback(void)
{
	expect_usable(open_pair(.features = LOOPBACK));
	observe("works");
}

/* A responder that is sent more READs than it has room for answers with a NAK. */
void probe_max_rd_atomic(void)
{
	struct pair pair = open_pair(.reads = 1, .sends = READS, .bytes = READS * READ_BYTES);

	fill(pair.far, .length = READS * READ_BYTES, .pattern = 1);
	order_read(pair.near, .length = READ_BYTES, .count = READS);
	expect_read(pair.near, .length = READ_BYTES, .count = READS);
	expect_bytes(pair.near, .length = READS * READ_BYTES, .pattern = 1);
	observe("honoured");
}

/* Whether a WRITE forwards the end of what the READ before it fetched. */
static bool forwards_fresh_bytes(uint32_t flags)
{
	const uint32_t length = READS * READ_BYTES;
	struct pair pair = open_pair(.bytes = length + 8);
	struct ibv_send_wr *read = sends(pair.near, .length = length);
	struct ibv_send_wr *write = sends(pair.near, .wr_id = 1, .offset = length - 8, .length = 8,
					  .remote_offset = length, .flags = flags);

	read->opcode = IBV_WR_RDMA_READ;
	read->next = write;
	write->opcode = IBV_WR_RDMA_WRITE;
	fill(pair.far, .length = length, .pattern = 1);
	submit_sends(pair.near, read);
	expect_read(pair.near, .length = length);
	expect_write(pair.near, .wr_id = 1);
	order_read(pair.near, .offset = length, .remote_offset = length, .length = 8);
	expect_read(pair.near, .length = 8);
	return !memcmp(pair.near->buffer + length, pair.near->buffer + length - 8, 8);
}

void probe_fence(void)
{
	if (!forwards_fresh_bytes(IBV_SEND_FENCE))
		fail("a fenced WRITE overtook the READ before it");
	observe(forwards_fresh_bytes(0) ? "not needed: an unfenced WRITE waited too" : "honoured");
}
