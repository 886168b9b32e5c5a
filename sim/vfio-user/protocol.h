/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The server's side of vfio-user, as far as QEMU uses it. */
#ifndef MANASIM_PROTOCOL_H
#define MANASIM_PROTOCOL_H

#include "connection.h"

/* Its owner is a struct pci_function. */
extern const struct service vfio_user_service;

#endif
