/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An adapter's life: creation, reset, and the running of its work. */
#include "device/model.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "device/adapter.h"
#include "device/channel.h"
#include "device/eq.h"
#include "device/ethernet/ethernet.h"
#include "device/mr.h"
#include "device/wire.h"

#define FIRST_LONG_PD 0x10000

void violation(struct model *model, const char *rule, const char *format, ...)
{
	char text[320];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	count(model, COUNTER_VIOLATIONS, 1);
	model->host.violation(model->host.context, rule, text);
}

static bool is_complete(const struct model_host *host)
{
	return host->dma_read && host->dma_write && host->interrupt && host->now_ns &&
	       host->transmit && host->violation;
}

static bool settings_are_valid(const struct model_settings *settings)
{
	for (size_t i = 0; model_setting(i); i++) {
		const struct model_setting *row = model_setting(i);
		uint32_t value = settings->values[i];

		if (!row->choices && (value < row->min || value > row->max))
			return false;
		for (uint32_t choice = 0; row->choices && choice <= value; choice++)
			if (!row->choices[choice])
				return false;
	}
	return true;
}

static void init_id_tables(struct model *model)
{
	uint32_t pds = setting(model, SETTING_MAX_PDS);

	id_table_init(&model->handles, 1, 1u << 25);
	/* A QP's SQ and RQ ids differ, while one QP's SQ id can equal another's RQ id. */
	id_table_init(&model->sq_groups, 5, setting(model, SETTING_MAX_QUEUES));
	id_table_init(&model->rq_groups, 4, setting(model, SETTING_MAX_QUEUES));
	id_table_init(&model->cqs, FIRST_CQ_ID, setting(model, SETTING_MAX_CQS));
	id_table_init(&model->eqs, FIRST_EQ_ID, MAX_EQS);
	id_table_init(&model->short_pds, KERNEL_PD + 1, MIN(pds, FIRST_LONG_PD - KERNEL_PD - 1));
	id_table_init(&model->long_pds, FIRST_LONG_PD, pds);
	id_table_init(&model->keys, 1, setting(model, SETTING_MAX_MRS));
}

struct model *model_create(const struct model_config *config)
{
	assert(!model_counter_name(MAX_COUNTERS));
	if (!is_complete(&config->host) || !config->ports || config->ports > MODEL_MAX_PORTS ||
	    (config->settings && !settings_are_valid(config->settings))) {
		errno = EINVAL;
		return NULL;
	}

	struct model *model = calloc(1, sizeof(*model));

	if (!model)
		return NULL;
	model->host = config->host;
	if (config->settings)
		model->settings = *config->settings;
	else
		model_settings_init(&model->settings);
	model->port_count = config->ports;
	memcpy(model->mac, config->mac, sizeof(model->mac));
	model->link_up = true;
	STAILQ_INIT(&model->inbox);
	TAILQ_INIT(&model->tasks);
	TAILQ_INIT(&model->objects);
	init_id_tables(model);
	if (!ethernet_init(model)) {
		free(model);
		return NULL;
	}
	return model;
}

void model_reset(struct model *model)
{
	struct id_table *tables[] = { &model->handles,	&model->sq_groups, &model->rq_groups,
				      &model->cqs,	&model->eqs,	   &model->short_pds,
				      &model->long_pds, &model->keys };

	objects_destroy_all(model);
	channel_close(model);
	model->former_channel = (struct channel_ids){};
	eqs_close_all(model);
	ethernet_reset(model);
	wire_discard(model);
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		id_table_free(tables[i]);
	memset(model->mailbox, 0, sizeof(model->mailbox));
}

void model_destroy(struct model *model)
{
	if (!model)
		return;
	model_reset(model);
	free(model->vports);
	free(model);
}

void model_set_link(struct model *model, bool up)
{
	if (model->link_up == up)
		return;
	model->link_up = up;
	channel_announce_link(model);
}

void model_run(struct model *model)
{
	wire_deliver(model);
	timers_run(model);
	tasks_run(model);
}

uint64_t model_deadline(const struct model *model)
{
	if (model->inbox_frames || !TAILQ_EMPTY(&model->tasks))
		return 0;
	return model->timers ? model->timers->deadline_ns : MODEL_NEVER;
}
