/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The part of the text report that shows one context. */
#ifndef INSPECT_TABLES_H
#define INSPECT_TABLES_H

#include "lookup.h"
#include "snapshot.h"

struct page {
	FILE *out;
	bool all;
	bool summarises;
	struct lookup kept; /* the rows that a summary shows, by their addresses */
	bool has_changed_row, has_open_count; /* so far, for the notes */
};

bool shows(const struct page *page, const void *row);
void print_context(struct page *page, const struct snapshot *snapshot,
		   const struct context *context);

#endif
