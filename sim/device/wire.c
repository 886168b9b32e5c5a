/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/wire.h"

#include <net/ethernet.h>
#include <stdlib.h>

#include "device/adapter.h"
#include "device/ethernet/ethernet.h"
#include "device/rnic_hooks.h"

/* Several times what one model_run() of a peer can send. */
#define MAX_INBOX_FRAMES 16384

struct received_frame {
	STAILQ_ENTRY(received_frame) link;
	unsigned int port;
	size_t bytes;
	uint8_t data[];
};

void wire_transmit(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes)
{
	if (!model->link_up) {
		count(model, COUNTER_WIRE_TX_DROPS, 1);
		return;
	}
	count(model, COUNTER_WIRE_TX_FRAMES, 1);
	count(model, COUNTER_WIRE_TX_BYTES, bytes);
	model->host.transmit(model->host.context, port, frame, bytes);
}

void model_receive(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes)
{
	struct received_frame *copy = NULL;

	if (model->link_up && port < model->port_count && bytes >= ETH_HLEN &&
	    bytes <= MODEL_MAX_FRAME_BYTES && model->inbox_frames < MAX_INBOX_FRAMES)
		copy = malloc(sizeof(*copy) + bytes);
	if (!copy) {
		count(model, COUNTER_WIRE_RX_DROPS, 1);
		return;
	}
	copy->port = port;
	copy->bytes = bytes;
	memcpy(copy->data, frame, bytes);
	STAILQ_INSERT_TAIL(&model->inbox, copy, link);
	model->inbox_frames++;
	count(model, COUNTER_WIRE_RX_FRAMES, 1);
	count(model, COUNTER_WIRE_RX_BYTES, bytes);
}

static struct received_frame *take_frame(struct model *model)
{
	struct received_frame *frame = STAILQ_FIRST(&model->inbox);

	STAILQ_REMOVE_HEAD(&model->inbox, link);
	model->inbox_frames--;
	return frame;
}

void wire_deliver(struct model *model)
{
	for (size_t waiting = model->inbox_frames; waiting; waiting--) {
		struct received_frame *frame = take_frame(model);

		if (!rnic_receive(model, frame->port, frame->data, frame->bytes))
			ethernet_receive(model, frame->port, frame->data, frame->bytes);
		free(frame);
	}
}

void wire_discard(struct model *model)
{
	while (model->inbox_frames)
		free(take_frame(model));
}
