/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An RNIC that supports no command, for a tree without rnic/. */
#include "device/rnic_hooks.h"

const struct model_setting rnic_settings[1];
const size_t rnic_setting_count = 0;
const char *const rnic_counter_names[1];
const size_t rnic_counter_count = 0;
const struct command_handler rnic_commands[1];

bool rnic_receive(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes)
{
	return false;
}
