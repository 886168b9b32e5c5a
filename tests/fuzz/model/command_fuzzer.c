/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Fuzzes the commands of the hardware channel, among queues that are at work. */
#include "mutate.h"

const struct focus focus = { .kinds = 1u << RECORD_COMMAND };
