/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What can be changed about the model, as one table that describes itself. */
#ifndef DEVICE_SETTINGS_H
#define DEVICE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum model_setting_kind {
	MODEL_LIMIT,  /* a size, a count, or a feature that an adapter may lack */
	MODEL_SWITCH, /* a guess about the hardware: a driver must work under every choice */
};

struct model_setting {
	const char *name; /* lower case, with hyphens */
	const char *help; /* one sentence */
	/* Ended by NULL; a value is an index into it. Every switch has choices. */
	const char *const *choices;
	enum model_setting_kind kind;
	uint32_t min, max; /* of a number, which has no choices */
	uint32_t initial;
};

#define MODEL_CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define MODEL_MAX_SETTINGS 64

struct model_settings {
	uint32_t values[MODEL_MAX_SETTINGS]; /* in the table's order */
};

/* Rows are numbered from 0; NULL past the last. */
const struct model_setting *model_setting(size_t index);
/* The row's number, or -1. */
int model_setting_index(const char *name);

void model_settings_init(struct model_settings *settings);
/*
 * Applies "NAME=VALUE", or several with commas between; "" is none. On failure it changes nothing
 * and says in `error` what is wrong and what is allowed.
 */
bool model_settings_parse(struct model_settings *settings, const char *text, char *error,
			  size_t error_bytes);
/* Writes what a row allows: "no|yes" or "1..64". */
void model_setting_allowed(const struct model_setting *setting, char *text, size_t text_bytes);

#endif
