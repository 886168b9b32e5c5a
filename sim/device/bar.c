/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* BAR0: three registers, and the shared-memory mailbox that sets up the hardware channel. */
#include <inttypes.h>

#include "device/adapter.h"
#include "device/channel.h"

#define REGISTER_DOORBELL_BASE 0x08
#define REGISTER_DOORBELL_PAGE_BYTES 0x10
#define REGISTER_MAILBOX_BASE 0x18
#define REGISTERS_END 0x20

#define MAILBOX_BASE 0x1000
#define MAILBOX_HEADER 28
#define MAILBOX_ESTABLISH 1
#define MAILBOX_DESTROY 2
#define MAILBOX_RESPONSE (1u << 7)
#define MAILBOX_FAILED (1u << 8)

static bool lies_within(uint64_t offset, unsigned int bytes, uint64_t start, uint64_t length)
{
	return bytes <= sizeof(uint64_t) && offset >= start && offset - start <= length - bytes;
}

uint64_t model_bar_read(struct model *model, uint64_t offset, unsigned int bytes)
{
	uint8_t registers[REGISTERS_END] = { 0 };
	uint8_t value[sizeof(uint64_t)] = { 0 };

	put_le64(registers + REGISTER_DOORBELL_BASE, MODEL_DOORBELL_BASE);
	put_le32(registers + REGISTER_DOORBELL_PAGE_BYTES, MODEL_DOORBELL_PAGE_BYTES);
	put_le64(registers + REGISTER_MAILBOX_BASE, MAILBOX_BASE);
	if (lies_within(offset, bytes, 0, sizeof(registers)))
		memcpy(value, registers + offset, bytes);
	else if (lies_within(offset, bytes, MAILBOX_BASE, sizeof(model->mailbox)))
		memcpy(value, model->mailbox + (offset - MAILBOX_BASE), bytes);
	return get_le64(value);
}

/* Four frame numbers of 48 bits, then their four top nibbles, then the vector. */
static bool establish(struct model *model)
{
	uint16_t top_nibbles = get_le16(model->mailbox + 24);
	unsigned int vector = get_le16(model->mailbox + 26);
	uint64_t pages[CHANNEL_RINGS];

	for (size_t i = 0; i < CHANNEL_RINGS; i++) {
		uint64_t frame = get_le64(model->mailbox + 6 * i) & ((1ull << 48) - 1);

		pages[i] = (frame | (uint64_t)(top_nibbles >> 4 * i & 0xf) << 48) << 12;
	}
	if (vector >= MODEL_MSIX_VECTORS) {
		violation(model, "bad-register", "the hardware channel asks for MSI-X vector %u",
			  vector);
		return false;
	}
	/* A kernel that follows a crashed one finds the old channel still there. */
	model_reset(model);
	return channel_open(model, pages, vector);
}

static void answer_mailbox(struct model *model)
{
	uint32_t type = bits(get_le32(model->mailbox + MAILBOX_HEADER), 2, 0);
	bool done = false;

	if (type == MAILBOX_ESTABLISH) {
		done = establish(model);
	} else if (type == MAILBOX_DESTROY) {
		struct channel_ids closed = channel_ids(model);

		objects_report_leaks(model);
		model_reset(model);
		model->former_channel = closed;
		done = true;
	} else {
		violation(model, "bad-register", "there is no shared-memory request %u", type);
	}
	put_le32(model->mailbox + MAILBOX_HEADER,
		 type | MAILBOX_RESPONSE | (done ? 0 : MAILBOX_FAILED));
}

void model_bar_write(struct model *model, uint64_t offset, uint64_t value, unsigned int bytes)
{
	if (offset >= MODEL_DOORBELL_BASE && offset < MODEL_BAR0_BYTES) {
		offset -= MODEL_DOORBELL_BASE;
		model_doorbell(model, offset / MODEL_DOORBELL_PAGE_BYTES,
			       offset % MODEL_DOORBELL_PAGE_BYTES, value, bytes);
	} else if (bytes == 4 && offset % 4 == 0 &&
		   lies_within(offset, bytes, MAILBOX_BASE, sizeof(model->mailbox))) {
		put_le32(model->mailbox + (offset - MAILBOX_BASE), value);
		if (offset == MAILBOX_BASE + MAILBOX_HEADER)
			answer_mailbox(model);
	} else {
		violation(model, "bad-register", "BAR0 takes no write of %u bytes at %#" PRIx64,
			  bytes, offset);
	}
}
