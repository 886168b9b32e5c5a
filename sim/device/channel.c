/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Layouts: Linux's net/mana/hw_channel.h. */
#include "device/channel.h"

#include <stdlib.h>

#include "device/adapter.h"
#include "device/cq.h"
#include "device/eq.h"

#define MESSAGE_BYTES 4096
#define REQUEST_HEADER_BYTES 40
#define RESPONSE_HEADER_BYTES 32

enum channel_event {
	EVENT_EQ_AND_DOORBELL = 129,
	EVENT_PARAMETER = 130,
	EVENT_READY = 131,
	EVENT_RECONFIGURED = 133,
};

#define RECONFIGURED_LINK_UP (2u << 24)
#define RECONFIGURED_LINK_DOWN (3u << 24)

struct channel {
	struct cq cq;
	struct wq sq, rq;
	struct task task;
	bool broken;
};

static const struct accessor reader = { KERNEL_PD, ACCESS_LOCAL_READ };
static const struct accessor writer = { KERNEL_PD, ACCESS_LOCAL_WRITE };

/* Returns the response's length: exactly what the request asks for, whatever its version. */
static size_t answer(struct model *model, const uint8_t *request, size_t request_bytes,
		     uint8_t *response)
{
	uint32_t wanted = get_le32(request + 28);
	size_t response_bytes = MIN(MAX(wanted, RESPONSE_HEADER_BYTES), MESSAGE_BYTES);
	const struct model_command command = {
		.code = get_le32(request + 4),
		.version = get_le16(request + 8),
		.device = get_le32(request + 32),
		.request = request + REQUEST_HEADER_BYTES,
		.request_bytes = request_bytes - REQUEST_HEADER_BYTES,
		.response = response + RESPONSE_HEADER_BYTES,
		.response_bytes = response_bytes - RESPONSE_HEADER_BYTES,
	};
	uint32_t status = MODEL_STATUS_INVALID;

	if (wanted == response_bytes)
		status = model_execute(model, &command);
	else
		violation(model, "bad-command", "command %#x asks for a response of %u bytes",
			  command.code, wanted);
	put_le32(response + 4, command.code);
	put_le16(response + 8, get_le16(request + 24));	 /* the version wanted */
	put_le16(response + 10, get_le16(request + 10)); /* the message id */
	put_le32(response + 12, response_bytes);
	put_le32(response + 16, command.device);
	put_le32(response + 20, get_le32(request + 36)); /* the activity id */
	put_le32(response + 24, status);
	return response_bytes;
}

static void complete(struct model *model, struct wq *wq, const struct wqe *wqe, uint32_t bytes)
{
	uint8_t cqe[CQE_PAYLOAD_BYTES] = { 0 };

	put_le32(cqe + 12, wqe->position);
	put_le32(cqe + 24, bytes);
	wq->released += wqe->bytes;
	cq_post(model, &model->channel->cq, wq, cqe);
}

static bool serve_request(struct model *model, struct channel *channel)
{
	uint8_t request[MESSAGE_BYTES];
	uint8_t response[MESSAGE_BYTES] = { 0 };
	struct wqe send, receive;

	if (!wq_fetch(model, &channel->sq, channel->sq.released, &send) ||
	    !wq_fetch(model, &channel->rq, channel->rq.released, &receive))
		return false;

	uint64_t bytes = sgl_bytes(send.sges, send.sge_count);

	if (bytes < REQUEST_HEADER_BYTES || bytes > MESSAGE_BYTES) {
		violation(model, "bad-command", "a request cannot have %llu bytes",
			  (unsigned long long)bytes);
		return false;
	}
	if (sgl_read(model, reader, send.sges, send.sge_count, 0, request, bytes) != MR_OK)
		return false;
	bytes = answer(model, request, bytes, response);
	if (bytes > sgl_bytes(receive.sges, receive.sge_count)) {
		violation(model, "bad-command", "a response does not fit its receive buffer");
		return false;
	}
	if (sgl_write(model, writer, receive.sges, receive.sge_count, 0, response, bytes) != MR_OK)
		return false;
	complete(model, &channel->sq, &send, 0);
	complete(model, &channel->rq, &receive, bytes);
	return true;
}

static void run(struct model *model, struct task *task)
{
	struct channel *channel = CONTAINER_OF(task, struct channel, task);

	while (!channel->broken && channel->sq.released != channel->sq.producer &&
	       channel->rq.released != channel->rq.producer)
		channel->broken = !serve_request(model, channel);
}

static void rung(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count)
{
	wq_expect_no_count(model, wq, wqe_count);
	task_schedule(model, &model->channel->task);
}

static bool open_queue(struct model *model, struct wq *wq, bool is_send, uint64_t page)
{
	*wq = (struct wq){
		.is_send = is_send,
		.region = region_of_page(model, page),
		.bytes = PAGE_BYTES,
		.doorbell_page = KERNEL_DOORBELL_PAGE,
		.rung = rung,
	};
	return wq->region && wq_open(model, wq, NULL, 0);
}

static bool open_rings(struct model *model, struct channel *channel, const uint64_t *pages,
		       unsigned int vector)
{
	struct region *eq_region = region_of_page(model, pages[CHANNEL_EQ]);

	if (!eq_region || !eq_open(model, eq_region, vector, &channel->cq.eq_id)) {
		region_free(model, eq_region);
		return false;
	}
	channel->cq.region = region_of_page(model, pages[CHANNEL_CQ]);
	channel->cq.bytes = PAGE_BYTES;
	channel->cq.doorbell_page = KERNEL_DOORBELL_PAGE;
	if (!channel->cq.region || !cq_open(model, &channel->cq))
		return false;
	/* Linux arms this CQ only after its first event. */
	channel->cq.armed = true;
	return open_queue(model, &channel->rq, false, pages[CHANNEL_RQ]) &&
	       open_queue(model, &channel->sq, true, pages[CHANNEL_SQ]);
}

static void announce_parameters(struct model *model, const struct channel *channel)
{
	const uint32_t eq_id = channel->cq.eq_id;
	/* Their keys count from 1. */
	const uint32_t parameters[] = {
		channel->cq.id,
		channel->rq.id,
		channel->sq.id,
		1,	       /* requests in flight */
		MESSAGE_BYTES, /* the largest request */
		MESSAGE_BYTES, /* the largest response */
		FIRST_CQ_ID + setting(model, SETTING_MAX_CQS),
		KERNEL_PD,
		KERNEL_KEY,
	};

	eq_post(model, eq_id, EVENT_EQ_AND_DOORBELL, eq_id | KERNEL_DOORBELL_PAGE << 16);
	for (uint32_t i = 0; i < COUNT_OF(parameters); i++)
		eq_post(model, eq_id, EVENT_PARAMETER, (i + 1) << 24 | parameters[i]);
	eq_post(model, eq_id, EVENT_READY, 0);
}

bool channel_open(struct model *model, const uint64_t pages[CHANNEL_RINGS], unsigned int vector)
{
	model->channel = calloc(1, sizeof(*model->channel));
	if (!model->channel)
		return false;
	model->channel->task.run = run;
	if (!open_rings(model, model->channel, pages, vector)) {
		channel_close(model);
		return false;
	}
	announce_parameters(model, model->channel);
	return true;
}

struct channel_ids channel_ids(const struct model *model)
{
	const struct channel *channel = model->channel;

	return channel ? (struct channel_ids){ channel->cq.id, channel->cq.eq_id }
		       : (struct channel_ids){};
}

void channel_close(struct model *model)
{
	struct channel *channel = model->channel;

	if (!channel)
		return;
	task_cancel(model, &channel->task);
	wq_close(model, &channel->sq);
	wq_close(model, &channel->rq);
	cq_close(model, &channel->cq);
	region_free(model, channel->sq.region);
	region_free(model, channel->rq.region);
	region_free(model, channel->cq.region);
	free(channel);
	model->channel = NULL;
}

void channel_announce_link(struct model *model)
{
	if (model->channel)
		eq_post(model, model->channel->cq.eq_id, EVENT_RECONFIGURED,
			model->link_up ? RECONFIGURED_LINK_UP : RECONFIGURED_LINK_DOWN);
}
