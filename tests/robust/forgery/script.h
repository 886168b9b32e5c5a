/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Any string of bytes, read as what a bad device or application does. Tests play random scripts and
 * the fuzzers their own. A script that makes the provider break a rule fails the test.
 */
#ifndef SCRIPT_H
#define SCRIPT_H

#include "support/connection.h"
#include "support/raw.h"

#define MAX_SCRIPT_STEPS 200

struct script {
	const uint8_t *bytes;
	size_t left;
};

/* A number of up to four bytes. Past the script's end they are zero. */
static inline uint32_t script_take(struct script *script, unsigned int bytes)
{
	uint32_t value = 0;

	for (unsigned int i = 0; i < bytes && script->left; i++, script->left--)
		value |= (uint32_t)*script->bytes++ << 8 * i;
	return value;
}

/* Mostly the plausible value, so that scripts get far; else any. */
static inline uint32_t script_bend(struct script *script, uint32_t plausible)
{
	uint32_t choice = script_take(script, 1);

	if (choice < 208)
		return plausible;
	return choice < 240 ? plausible + (int8_t)script_take(script, 1) : script_take(script, 4);
}

/* What scripts are played on. The device is held and hears no doorbell: it says only what they do.
 */
struct endpoint *set_rdma_stage(void);
struct raw_port *set_ethernet_stage(void);

/* Each returns how many requests succeeded, and leaves the stage as it was. */
unsigned int play_rdma_script(const struct endpoint *stage, struct script script);
unsigned int play_ethernet_script(const struct raw_port *stage, struct script script);

/* Gives the bytes to the provider's parser of packet headers. Returns whether it took them. */
bool check_packet_parser(const uint8_t *frame, size_t bytes);

#endif
