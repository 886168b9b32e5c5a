/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The control socket: a line of words in, a line of JSON out. */
#ifndef MANASIM_CONTROL_H
#define MANASIM_CONTROL_H

#include "connection.h"

/* Its owner is a struct simulation. */
extern const struct service control_service;

#endif
