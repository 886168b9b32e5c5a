/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The settings of the kernel, the model and the switch, by name. */
#ifndef STANDIN_SETTINGS_H
#define STANDIN_SETTINGS_H

#include <stdbool.h>

bool is_wire_setting(const char *name);

/* Returns what is wrong with it, or NULL. */
const char *apply_setting(const char *name, const char *value);

/* Applies MANASIM_KERNEL and MANASIM_SETTINGS, and dies of a mistake in them. */
void apply_environment(void);

#endif
