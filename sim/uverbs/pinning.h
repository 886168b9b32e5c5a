/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The books that Linux keeps of pinned memory. No page is really pinned. */
#ifndef STANDIN_PINNING_H
#define STANDIN_PINNING_H

#include <stdbool.h>
#include <stdint.h>

struct object;

/* Checks a buffer as pinning would, and charges its pages to an object. Returns an errno. */
int pin_buffer(struct object *owner, uint64_t address, uint64_t length, bool writable);
void unpin_buffers(struct object *owner);

#endif
