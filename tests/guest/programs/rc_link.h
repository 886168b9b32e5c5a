/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * One end of an RC connection. It prints a line that describes itself, reads its peer's from
 * standard input, prints "connected", and waits for one more line. Any failure ends the program.
 */
#ifndef RC_LINK_H
#define RC_LINK_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#define LINK_DEPTH 32
#define LINK_BUFFER_BYTES ((1u << 20) + 64)

struct rc_link {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_cq *receive_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *buffer;
	uint64_t peer_address;
	uint32_t peer_key;
};

#define REQUIRE(condition) exit_unless(condition, #condition, __LINE__)
void exit_unless(bool holds, const char *text, int line);
/* Ends the program if there is none of that name. */
struct ibv_context *open_device(const char *name);

/* `timeout` is the exponent that the verbs take. */
void link_open(struct rc_link *link, const char *device, const char *gid_index, uint8_t timeout);
void link_close(struct rc_link *link);
/* Both use the start of the buffers. An immediate is the id. */
void link_send(struct rc_link *link, uint32_t id, enum ibv_wr_opcode opcode, uint32_t bytes);
void link_receive(struct rc_link *link, uint32_t id, uint32_t bytes);
/* Lets others have the CPU for a moment, and gives false, if there is no completion. */
bool link_poll(struct ibv_cq *cq, struct ibv_wc *completion);
struct ibv_wc link_await(struct ibv_cq *cq);

#endif
