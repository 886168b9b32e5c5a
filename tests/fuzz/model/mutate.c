/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "mutate.h"

#include <stdlib.h>

#define MAX_TRACE_BYTES 32768
#define MAX_RECORDS (MAX_TRACE_BYTES / RECORD_HEADER_BYTES + 1)
/* Where a frame's headers and most commands' fields are. */
#define HEAD_BYTES 128

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t capacity);

static struct record records[MAX_RECORDS];
static size_t record_count;
static unsigned int random_state;

static size_t below(size_t limit)
{
	return rand_r(&random_state) % limit;
}

/* Any record but the first, and one in focus if a few tries find it. */
static size_t pick(bool in_focus)
{
	size_t index = 1 + below(record_count - 1);

	for (int tries = 0; in_focus && tries < 200; tries++) {
		if (records[index].kind < 32 && bit(focus.kinds, records[index].kind))
			break;
		index = 1 + below(record_count - 1);
	}
	return index;
}

/* Handles, keys and ids are hard to guess, but other records hold valid ones. */
static void borrow_field(uint8_t *body, size_t bytes)
{
	const struct record *lender = &records[pick(false)];
	size_t width = below(2) ? 4 : 8;

	if (bytes >= width && lender->bytes >= width)
		memcpy(body + 4 * below((MIN(bytes, HEAD_BYTES) - width) / 4 + 1),
		       lender->body + 4 * below((MIN(lender->bytes, HEAD_BYTES) - width) / 4 + 1),
		       width);
}

static void change_body(struct record *record)
{
	static uint8_t body[MAX_RECORD_BYTES];
	size_t bytes = record->bytes;
	size_t choice = below(8);

	memcpy(body, record->body, bytes);
	if (choice == 0 || !bytes) {
		bytes = LLVMFuzzerMutate(body, bytes, MIN(2 * bytes + 16, sizeof(body)));
	} else if (choice == 1) {
		borrow_field(body, bytes);
	} else {
		size_t start = below(choice == 2 ? bytes : MIN(bytes, HEAD_BYTES));
		size_t width = MIN(bytes - start, 8);

		LLVMFuzzerMutate(body + start, width, width);
	}
	if (focus.repair && below(16))
		focus.repair(body, bytes);
	*record = (struct record){ record->kind, body, bytes };
}

static void remove_record(size_t index)
{
	memmove(records + index, records + index + 1, (--record_count - index) * sizeof(*records));
}

static void insert_somewhere(struct record record)
{
	size_t index = 1 + below(record_count);

	memmove(records + index + 1, records + index, (record_count++ - index) * sizeof(*records));
	records[index] = record;
}

static void mutate_records(void)
{
	size_t choice = below(16);
	size_t index = pick(choice > 2);
	struct record record = records[index];

	if (choice > 4) {
		change_body(&records[index]);
		return;
	}
	if (choice > 2)
		change_body(&record);
	/* 0 deletes, 1 moves, 2 repeats, and the rest add a changed copy. */
	if (choice < 2)
		remove_record(index);
	if (choice > 0)
		insert_somewhere(record);
}

size_t LLVMFuzzerCustomMutator(uint8_t *trace, size_t bytes, size_t capacity, unsigned int seed)
{
	static uint8_t original[MAX_TRACE_BYTES];
	size_t offset = 0, mutated_bytes = 0;

	bytes = MIN(bytes, sizeof(original));
	memcpy(original, trace, bytes);
	random_state = seed;
	for (record_count = 0; trace_next(original, bytes, &offset, &records[record_count]);)
		record_count++;
	if (record_count < 2)
		return bytes;
	mutate_records();
	for (size_t i = 0; i < record_count; i++)
		if (!trace_append(trace, &mutated_bytes, capacity, records[i]))
			break;
	return mutated_bytes;
}
