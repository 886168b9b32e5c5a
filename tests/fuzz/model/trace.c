/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "trace.h"

bool trace_next(const uint8_t *trace, size_t bytes, size_t *offset, struct record *record)
{
	if (bytes - *offset < RECORD_HEADER_BYTES)
		return false;

	const uint8_t *header = trace + *offset;

	*record = (struct record){ header[0], header + RECORD_HEADER_BYTES, get_le16(header + 1) };
	if (record->bytes > MIN(MAX_RECORD_BYTES, bytes - *offset - RECORD_HEADER_BYTES))
		return false;
	*offset += RECORD_HEADER_BYTES + record->bytes;
	return true;
}

bool trace_append(uint8_t *trace, size_t *bytes, size_t capacity, struct record record)
{
	uint8_t *header = trace + *bytes;

	if (record.bytes > MAX_RECORD_BYTES ||
	    RECORD_HEADER_BYTES + record.bytes > capacity - *bytes)
		return false;
	header[0] = record.kind;
	put_le16(header + 1, record.bytes);
	if (record.bytes)
		memcpy(header + RECORD_HEADER_BYTES, record.body, record.bytes);
	*bytes += RECORD_HEADER_BYTES + record.bytes;
	return true;
}
