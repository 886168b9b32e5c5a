/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the rest of the model asks of rnic/. */
#ifndef DEVICE_RNIC_HOOKS_H
#define DEVICE_RNIC_HOOKS_H

#include "device/command.h"

/* Row i is setting FIRST_RNIC_SETTING + i, or counter FIRST_RNIC_COUNTER + i. */
extern const struct model_setting rnic_settings[];
extern const size_t rnic_setting_count;
extern const char *const rnic_counter_names[];
extern const size_t rnic_counter_count;

/* Codes 0x3xxxx. All of the RNIC's state lives in objects, so a reset needs no hook. */
extern const struct command_handler rnic_commands[];

/* Sees each received frame first. True if it was the RNIC's, and so not for an Ethernet queue. */
bool rnic_receive(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes);

#endif
