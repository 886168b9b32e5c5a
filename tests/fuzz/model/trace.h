/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A trace is all that a host did to one adapter: records of a kind byte, a 16-bit length and a
 * body. The model's tests are recorded as traces, and its fuzzers mutate and replay them.
 */
#ifndef TESTS_FUZZ_TRACE_H
#define TESTS_FUZZ_TRACE_H

#include "device/bytes.h"
#include "device/model.h"

#define RECORD_HEADER_BYTES 3
#define MAX_RECORD_BYTES 10240

/* Numbers are little-endian. A replay reads zeros past a short body. */
enum record_kind {
	RECORD_CREATE,	  /* struct recorded_config; comes first */
	RECORD_COMMAND,	  /* u32 code, u32 version, u32 device, the request */
	RECORD_BAR_WRITE, /* u64 value, u32 offset, u32 width */
	RECORD_MEMORY,	  /* u64 address, the bytes */
	RECORD_FRAME,	  /* u8 port, the frame */
	RECORD_RUN,	  /* u64 time */
	RECORD_LINK,	  /* u8 up */
	RECORD_CQE,	  /* u32 CQ id, the CQE */
	RECORD_OPEN_EQ,
	RECORD_RESET,
};

struct recorded_config {
	struct model_settings settings;
	uint32_t ports;
	uint8_t mac[MODEL_MAX_PORTS][MODEL_MAC_BYTES];
};

struct record {
	enum record_kind kind;
	const uint8_t *body;
	size_t bytes;
};

/* Takes the record at `*offset`; false if no whole one is there. */
bool trace_next(const uint8_t *trace, size_t bytes, size_t *offset, struct record *record);
/* Adds a record at `*bytes`; false, with nothing added, if it does not fit. */
bool trace_append(uint8_t *trace, size_t *bytes, size_t capacity, struct record record);

#endif
