/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Fuzzes registers, doorbells, and what the adapter reads: WQEs, trailers, channel messages. */
#include "mutate.h"

const struct focus focus = { .kinds = 1u << RECORD_BAR_WRITE | 1u << RECORD_MEMORY };
