/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Event queues. Others name one by its id, since a driver may destroy it before its users. */
#ifndef DEVICE_EQ_H
#define DEVICE_EQ_H

#include "device/region.h"

/* The last word of a CQE or an EQE has the lap, modulo 8, in its top bits. The first lap is 1. */
#define OWNER_SHIFT 29
#define OWNER_LAPS 8

#define NO_EQ 0xffff

#define MAX_EQS 256
#define FIRST_EQ_ID 1

struct eq;

extern const struct command_handler eq_commands[];

struct eq *eq_find(const struct model *model, uint32_t id);
/* Does nothing if there is no such EQ. */
void eq_post(struct model *model, uint32_t id, uint8_t type, uint32_t data);

/* The hardware channel's EQ, which is no object. It owns the region once open. */
bool eq_open(struct model *model, struct region *region, unsigned int vector, uint32_t *id);
/* Closes the EQs that are not objects. */
void eqs_close_all(struct model *model);

/* For the doorbell page. */
void eq_ring(struct model *model, struct eq *eq, uint32_t index, bool arm);
uint32_t eq_doorbell_page(const struct eq *eq);

#endif
