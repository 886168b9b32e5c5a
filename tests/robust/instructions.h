/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Counts the provider's instructions by single steps: slow, but exact on any machine and under any
 * sanitizer. Needs watch_heap(). Skips the test on a processor other than x86-64.
 */
#ifndef INSTRUCTIONS_H
#define INSTRUCTIONS_H

#include <stdint.h>

uint64_t count_provider_instructions(void (*work)(void *), void *argument);

#endif
