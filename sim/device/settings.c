/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/settings.h"

#include <assert.h>
#include <stdio.h>

#include "device/adapter.h"
#include "device/rnic_hooks.h"

#define NUMBER(row_name, least, most, start, row_help)                                       \
	{                                                                                    \
		.name = (row_name), .help = (row_help), .kind = MODEL_LIMIT, .min = (least), \
		.max = (most), .initial = (start)                                            \
	}
#define FEATURE(row_name, start, row_help)                                   \
	{                                                                    \
		.name = (row_name), .help = (row_help), .kind = MODEL_LIMIT, \
		.choices = MODEL_CHOICES("no", "yes"), .initial = (start)    \
	}
#define SWITCH(row_name, usual, other, row_help)                              \
	{                                                                     \
		.name = (row_name), .help = (row_help), .kind = MODEL_SWITCH, \
		.choices = MODEL_CHOICES(usual, other)                        \
	}

static const struct model_setting core_settings[FIRST_RNIC_SETTING] = {
	[SETTING_RDMA] = FEATURE(
		"rdma", true,
		"Whether the adapter has an RNIC; Linux 6.12's mana_ib crashes without one."),
	[SETTING_MAX_QUEUES] = NUMBER("max-queues", 4, 1 << 20, 1 << 15,
				      "The most QPs and Ethernet queues in each direction."),
	[SETTING_MAX_CQS] = NUMBER("max-cqs", 4, 1 << 20, 1 << 15,
				   "The most CQs, of Ethernet and the RNIC together."),
	[SETTING_MAX_MRS] =
		NUMBER("max-mrs", 1, (1 << 24) - 1, 1 << 20, "The most MRs and memory windows."),
	[SETTING_MAX_PDS] = NUMBER("max-pds", 1, 1 << 20, 0x6000, "The most PDs."),
	[SETTING_MAX_PAGES] = NUMBER("max-pages", 64, 1 << 26, 1 << 23,
				     "The most pages, of any size, in all rings and MRs."),
	[SETTING_DEVICE_MEMORY] =
		NUMBER("device-memory", 0, 1 << 30, 1 << 20, "Bytes of memory on the adapter."),
	[SETTING_HUGE_PAGES] =
		FEATURE("huge-pages", true, "Whether pages may also be of 4 MiB, 1 GiB and 2 GiB."),
	[SETTING_MAX_MTU] = NUMBER("max-mtu", 1500, MODEL_MAX_FRAME_BYTES - 18, 9000,
				   "The largest Ethernet MTU."),
	[SETTING_VPORT_OFFSET] = NUMBER(
		"vport-offset", 0, 4096 - MODEL_MAX_PORTS, 8,
		"The first port's tx_vp_offset; above 255, every send needs the long descriptor."),
	[SETTING_SOURCE_CHECK] = FEATURE(
		"source-check", false,
		"Whether Ethernet sends from another MAC address than the port's are dropped."),
	[SETTING_NEW_CQ] = SWITCH("new-cq", "unarmed", "armed",
				  "Whether a CQ raises one event before it was ever armed."),
	[SETTING_REPEATED_CQ_INDEX] =
		SWITCH("repeated-cq-index", "ignored", "honoured",
		       "What becomes of a CQ doorbell with the same index as the one before."),
	[SETTING_BACKWARD_CQ_ARM] =
		SWITCH("backward-cq-arm", "honoured", "ignored",
		       "What becomes of a CQ arm whose index is behind the one rung before."),
	[SETTING_UNRUNG_CQ] =
		SWITCH("unrung-cq", "harmless", "loses-arm",
		       "What eight laps of a CQ without a doorbell do to its next arm."),
	[SETTING_LONG_VPORT_FIELD] =
		SWITCH("small-vport-field", "short", "long",
		       "Which field of a long send descriptor gives a tx_vp_offset below 256."),
	[SETTING_RECEIVE_COALESCING] =
		SWITCH("receive-coalescing", "bursts", "never",
		       "When received packets share a CQE, on a port that allows it."),
};

const struct model_setting *model_setting(size_t index)
{
	if (index < FIRST_RNIC_SETTING)
		return &core_settings[index];
	index -= FIRST_RNIC_SETTING;
	return index < rnic_setting_count ? &rnic_settings[index] : NULL;
}

/* A piece of the text being parsed. */
struct word {
	const char *start;
	int length;
};

static bool word_is(struct word word, const char *text)
{
	return !strncmp(word.start, text, word.length) && !text[word.length];
}

static int find_row(struct word name)
{
	for (int i = 0; model_setting(i); i++)
		if (word_is(name, model_setting(i)->name))
			return i;
	return -1;
}

int model_setting_index(const char *name)
{
	return find_row((struct word){ name, (int)strlen(name) });
}

void model_settings_init(struct model_settings *settings)
{
	assert(!model_setting(MODEL_MAX_SETTINGS));
	*settings = (struct model_settings){ 0 };
	for (size_t i = 0; model_setting(i); i++)
		settings->values[i] = model_setting(i)->initial;
}

void model_setting_allowed(const struct model_setting *setting, char *text, size_t text_bytes)
{
	size_t used = 0;

	if (!setting->choices) {
		snprintf(text, text_bytes, "%u..%u", setting->min, setting->max);
		return;
	}
	for (size_t i = 0; setting->choices[i] && used < text_bytes; i++)
		used += snprintf(text + used, text_bytes - used, "%s%s", i ? "|" : "",
				 setting->choices[i]);
}

static bool parse_choice(const struct model_setting *row, struct word word, uint32_t *value)
{
	for (*value = 0; row->choices[*value]; ++*value)
		if (word_is(word, row->choices[*value]))
			return true;
	return false;
}

static bool parse_number(const struct model_setting *row, struct word word, uint32_t *value)
{
	uint64_t number = 0;

	for (int i = 0; i < word.length; i++) {
		if (word.start[i] < '0' || word.start[i] > '9')
			return false;
		number = number * 10 + (word.start[i] - '0');
		if (number > row->max)
			return false;
	}
	*value = number;
	return word.length && number >= row->min;
}

static bool parse_one(struct model_settings *settings, struct word item, char *error,
		      size_t error_bytes)
{
	struct word name = { item.start, (int)strcspn(item.start, "=,") };

	if (name.length == item.length) {
		snprintf(error, error_bytes, "'%.*s' is not NAME=VALUE", item.length, item.start);
		return false;
	}

	struct word value = { item.start + name.length + 1, item.length - name.length - 1 };
	int index = find_row(name);

	if (index < 0) {
		snprintf(error, error_bytes, "there is no setting '%.*s'", name.length, name.start);
		return false;
	}

	const struct model_setting *row = model_setting(index);
	char allowed[160];

	if ((row->choices ? parse_choice : parse_number)(row, value, &settings->values[index]))
		return true;
	model_setting_allowed(row, allowed, sizeof(allowed));
	snprintf(error, error_bytes, "%s takes %s, not '%.*s'", row->name, allowed, value.length,
		 value.start);
	return false;
}

bool model_settings_parse(struct model_settings *settings, const char *text, char *error,
			  size_t error_bytes)
{
	struct model_settings changed = *settings;

	while (*text) {
		struct word item = { text, (int)strcspn(text, ",") };

		if (!parse_one(&changed, item, error, error_bytes))
			return false;
		text += item.length + (text[item.length] == ',');
	}
	*settings = changed;
	return true;
}
