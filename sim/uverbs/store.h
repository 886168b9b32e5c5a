/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Decodes the instruction that faulted on a doorbell page. */
#ifndef STANDIN_STORE_H
#define STANDIN_STORE_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/*
 * If the instruction is a 64-bit store of a general register or a constant, gives the value and
 * steps the thread past it. Anything else is left alone.
 */
bool skip_store(ucontext_t *thread, uint64_t *value);

#endif
