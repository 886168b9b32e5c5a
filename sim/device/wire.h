/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Frames between the wire and the parts that want them. */
#ifndef DEVICE_WIRE_H
#define DEVICE_WIRE_H

struct model;

/* Delivers the frames that wait now, but none that their delivery adds. */
void wire_deliver(struct model *model);
void wire_discard(struct model *model);

#endif
