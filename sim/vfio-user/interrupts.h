/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An eventfd for each MSI-X vector. The client keeps the table, the masks and the pending bits. */
#ifndef MANASIM_INTERRUPTS_H
#define MANASIM_INTERRUPTS_H

#include "device/model.h"

struct interrupts {
	int eventfd[MODEL_MSIX_VECTORS];
};

void interrupts_init(struct interrupts *interrupts);
/* Takes over the descriptor; -1 clears the vector. */
void interrupts_assign(struct interrupts *interrupts, unsigned int vector, int fd);
void interrupts_clear(struct interrupts *interrupts);
/* Does nothing for a vector that has no eventfd. */
void interrupts_raise(const struct interrupts *interrupts, unsigned int vector);

#endif
