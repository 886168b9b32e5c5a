// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "interrupts.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

void interrupts_init(struct interrupts *interrupts)
{
	for (unsigned int vector = 0; vector < MODEL_MSIX_VECTORS; vector++)
		interrupts->eventfd[vector] = -1;
}

void interrupts_assign(struct interrupts *interrupts, unsigned int vector, int fd)
{
	if (interrupts->eventfd[vector] >= 0)
		close(interrupts->eventfd[vector]);
	/* Whatever the client has passed, a write to it must not stall the loop. */
	if (fd >= 0)
		fcntl(fd, F_SETFL, O_NONBLOCK);
	interrupts->eventfd[vector] = fd;
}

void interrupts_clear(struct interrupts *interrupts)
{
	for (unsigned int vector = 0; vector < MODEL_MSIX_VECTORS; vector++)
		interrupts_assign(interrupts, vector, -1);
}

void interrupts_raise(const struct interrupts *interrupts, unsigned int vector)
{
	if (vector < MODEL_MSIX_VECTORS && interrupts->eventfd[vector] >= 0)
		eventfd_write(interrupts->eventfd[vector], 1);
}
