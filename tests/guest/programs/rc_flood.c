/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * rc_flood DEVICE GID_INDEX
 * Keeps both queues full until something breaks. Succeeds once it has had an async event, every
 * request has completed once and in order, later ones are flushed, and everything is closed.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "rc_link.h"

#define TIMEOUT 14
#define MESSAGE_BYTES 8192
#define WARM_UP 200

struct queue {
	const char *name;
	struct ibv_cq *cq;
	uint32_t posted;
	uint32_t completed;
	bool failed;
};

static void post_more(struct rc_link *link, struct queue *sends, struct queue *receives)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_SEND,
						      IBV_WR_RDMA_READ };

	for (; receives->posted - receives->completed < LINK_DEPTH; receives->posted++)
		link_receive(link, receives->posted, MESSAGE_BYTES);
	for (; sends->posted - sends->completed < LINK_DEPTH; sends->posted++)
		link_send(link, sends->posted, opcodes[sends->posted % 3], MESSAGE_BYTES);
}

static void collect(struct queue *queue)
{
	struct ibv_wc completion;

	while (link_poll(queue->cq, &completion)) {
		REQUIRE(queue->completed < queue->posted && completion.wr_id == queue->completed);
		REQUIRE(!queue->failed || completion.status == IBV_WC_WR_FLUSH_ERR);
		if (completion.status && !queue->failed)
			printf("%s: %s\n", queue->name, ibv_wc_status_str(completion.status));
		queue->failed = completion.status;
		if (++queue->completed == WARM_UP)
			printf("%s are flowing\n", queue->name);
	}
}

static bool take_event(struct ibv_context *context)
{
	struct pollfd events = { .fd = context->async_fd, .events = POLLIN };
	struct ibv_async_event event;

	if (poll(&events, 1, 0) < 1)
		return false;
	REQUIRE(!ibv_get_async_event(context, &event));
	printf("event: %s\n", ibv_event_type_str(event.event_type));
	ibv_ack_async_event(&event);
	return event.event_type == IBV_EVENT_QP_FATAL || event.event_type == IBV_EVENT_DEVICE_FATAL;
}

int main(int argc, char **argv)
{
	struct queue sends = { .name = "sends" }, receives = { .name = "receives" };
	struct rc_link link;
	bool fatal = false;

	REQUIRE(argc == 3);
	link_open(&link, argv[1], argv[2], TIMEOUT);
	sends.cq = link.send_cq;
	receives.cq = link.receive_cq;

	while (!fatal || sends.completed < sends.posted || receives.completed < receives.posted) {
		if (!fatal && !sends.failed && !receives.failed)
			post_more(&link, &sends, &receives);
		collect(&sends);
		collect(&receives);
		fatal = fatal || take_event(link.context);
	}
	/* A queue may have been empty at the fault, with nothing to flush. */
	post_more(&link, &sends, &receives);
	while (sends.completed < sends.posted || receives.completed < receives.posted) {
		collect(&sends);
		collect(&receives);
	}
	/* Nothing more may come. */
	collect(&sends);
	collect(&receives);
	link_close(&link);
	return EXIT_SUCCESS;
}
