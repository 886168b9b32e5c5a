/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What each vfio-user command does to an adapter. */
#ifndef MANASIM_REQUESTS_H
#define MANASIM_REQUESTS_H

#include "connection.h"
#include "pci_function.h"

#define VFIO_USER_MAX_DATA_BYTES 4096

struct request {
	uint16_t command;
	const uint8_t *body;
	size_t bytes;
	struct passed_fds *fds;
};

struct reply {
	size_t bytes;
	uint8_t body[16 + VFIO_USER_MAX_DATA_BYTES];
};

/* Returns 0 or an errno. The reply starts empty. */
int request_execute(struct pci_function *function, const struct request *request,
		    struct reply *reply);

#endif
