/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Counts the provider's instructions by single steps: slow, but exact on any machine and under any
 * sanitizer. Needs watch_heap(). Skips the test on a processor other than x86-64.
 */
#ifndef INSTRUCTIONS_H
#define INSTRUCTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Skips at once, for a test that is about to make objects which its fixture cannot destroy. */
void require_single_steps(void);
uint64_t count_provider_instructions(void (*work)(void *), void *argument);
/* Calls `pause` when the work has run so many of them. Returns false if it finished sooner. */
bool pause_after_instructions(uint64_t instructions, void (*pause)(void *), void (*work)(void *),
			      void *argument);

#endif
