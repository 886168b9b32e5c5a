/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How the switch misbehaves: the settings, and the seeded dice that apply them. */
#ifndef WIRE_IMPAIRMENTS_H
#define WIRE_IMPAIRMENTS_H

#include <stdbool.h>
#include <stdint.h>

struct impairments {
	/* Percentages of frames. */
	double loss;
	double duplicate;
	double reorder;
	double corrupt;
	uint64_t delay_ns;
	uint64_t partition; /* a bit for each port on the far side */
	uint64_t random_state;
};

const char *impairments_set(struct impairments *impairments, const char *name, const char *value);
uint64_t impairments_random(struct impairments *impairments, uint64_t bound);
bool impairments_strike(struct impairments *impairments, double percent);

#endif
