/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * rc_check DEVICE GID_INDEX requester|responder
 * Moves messages of 0 bytes to 1 MiB with every operation, and checks each byte where it lands.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rc_link.h"

#define TIMEOUT 18 /* a second: a peer such as rxe needs the guest's CPU to answer */
#define GUARD_BYTES 64
#define POISON 0xa5

struct step {
	uint32_t id;
	enum ibv_wr_opcode opcode;
	uint32_t bytes;
};

static const uint32_t sizes[] = {
	0, 1, 2, 3, 1023, 1024, 1025, 4096, 32769, 65536, 200003, 1 << 20
};
static const enum ibv_wr_opcode opcodes[] = {
	IBV_WR_SEND,	  IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
	IBV_WR_RDMA_READ,
};

static uint8_t pattern(const struct step *step, uint32_t offset)
{
	return (offset + step->id) * 2654435761U >> 24;
}

static void prepare(struct rc_link *link, const struct step *step, bool is_source)
{
	memset(link->buffer, is_source ? ~POISON : POISON, step->bytes + GUARD_BYTES);
	for (uint32_t offset = 0; is_source && offset < step->bytes; offset++)
		link->buffer[offset] = pattern(step, offset);
}

static void verify(const struct rc_link *link, const struct step *step)
{
	for (uint32_t offset = 0; offset < step->bytes + GUARD_BYTES; offset++)
		if (link->buffer[offset] != (offset < step->bytes ? pattern(step, offset) : POISON))
			errx(EXIT_FAILURE, "opcode %d, %u bytes: byte %u is wrong", step->opcode,
			     step->bytes, offset);
}

static struct ibv_wc await(struct ibv_cq *cq, const struct step *step)
{
	struct ibv_wc completion = link_await(cq);

	if (completion.status)
		errx(EXIT_FAILURE, "opcode %d, %u bytes: %s (%#x)", step->opcode, step->bytes,
		     ibv_wc_status_str(completion.status), completion.vendor_err);
	REQUIRE(completion.wr_id == step->id);
	return completion;
}

static void signal_peer(struct rc_link *link, const struct step *step)
{
	link_send(link, step->id, IBV_WR_SEND, 0);
	await(link->send_cq, step);
}

static bool is_silent(const struct step *step)
{
	return step->opcode == IBV_WR_RDMA_WRITE || step->opcode == IBV_WR_RDMA_READ;
}

static void request(struct rc_link *link, const struct step *step)
{
	bool is_read = step->opcode == IBV_WR_RDMA_READ;

	prepare(link, step, !is_read);
	link_receive(link, step->id, 0);
	await(link->receive_cq, step);

	link_send(link, step->id, step->opcode, step->bytes);
	await(link->send_cq, step);
	if (is_read)
		verify(link, step);
	if (is_silent(step))
		signal_peer(link, step);
}

static void respond(struct rc_link *link, const struct step *step)
{
	bool is_read = step->opcode == IBV_WR_RDMA_READ;
	bool has_immediate = !is_silent(step) && step->opcode != IBV_WR_SEND;
	struct ibv_wc completion;

	prepare(link, step, is_read);
	link_receive(link, step->id, step->bytes + GUARD_BYTES);
	signal_peer(link, step);

	completion = await(link->receive_cq, step);
	REQUIRE(completion.byte_len == (is_silent(step) ? 0 : step->bytes));
	REQUIRE(has_immediate == !!(completion.wc_flags & IBV_WC_WITH_IMM));
	REQUIRE(!has_immediate || ntohl(completion.imm_data) == step->id);
	if (!is_read)
		verify(link, step);
}

int main(int argc, char **argv)
{
	struct rc_link link;
	struct step step = { 0 };
	uint64_t moved = 0;

	REQUIRE(argc == 4);
	link_open(&link, argv[1], argv[2], TIMEOUT);
	for (size_t size = 0; size < sizeof(sizes) / sizeof(*sizes); size++) {
		for (size_t kind = 0; kind < sizeof(opcodes) / sizeof(*opcodes); kind++) {
			step = (struct step){ step.id + 1, opcodes[kind], sizes[size] };
			if (strcmp(argv[3], "requester") == 0)
				request(&link, &step);
			else
				respond(&link, &step);
			moved += step.bytes;
		}
	}

	/* The peer may yet ask again for an acknowledgement that was lost. */
	printf("moved %lu bytes\n", (unsigned long)moved);
	REQUIRE(getchar() == EOF);
	link_close(&link);
	return EXIT_SUCCESS;
}
