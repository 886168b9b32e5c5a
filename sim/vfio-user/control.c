// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "control.h"

#include <errno.h>
#include <inttypes.h>
#include <json.h>
#include <stdio.h>

#include "device/bytes.h"
#include "simulation.h"

#define MAX_LINE_BYTES 4200

static void add_number(struct json_object *object, const char *name, uint64_t number)
{
	json_object_object_add(object, name, json_object_new_uint64(number));
}

static struct json_object *add_array(struct json_object *object, const char *name)
{
	struct json_object *array = json_object_new_array();

	json_object_object_add(object, name, array);
	return array;
}

static void append_text(void *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}

struct call {
	struct simulation *simulation;
	char *argument; /* the rest of the line */
	struct json_object *reply;
};

static const char *set_link(const struct call *call)
{
	const char *state = strchr(call->argument, ' ');
	unsigned int adapter;

	if (!state || (strcmp(state, " up") != 0 && strcmp(state, " down") != 0))
		return "expected an adapter's number, and up or down";
	if (!parse_below(call->argument, ' ', call->simulation->adapter_count, &adapter))
		return "no such adapter";
	model_set_link(call->simulation->adapters[adapter].model, !strcmp(state, " up"));
	return NULL;
}

static const char *impair(const struct call *call)
{
	char *value = call->argument;
	const char *name = strsep(&value, "=");

	return value ? wire_set(call->simulation->wire, name, value) : "expected NAME=VALUE";
}

static const char *capture(const struct call *call)
{
	if (!strcmp(call->argument, "off"))
		capture_stop(&call->simulation->capture);
	else if (!capture_start(&call->simulation->capture, call->argument))
		return strerror(errno);
	return NULL;
}

static struct json_object *switch_counters(const struct simulation *simulation)
{
	const struct wire_counters *counters = wire_counters(simulation->wire);
	struct json_object *object = json_object_new_object();
	uint64_t overflowed = counters->overflowed;

	for (unsigned int i = 0; i < simulation->nic_count; i++)
		overflowed += simulation->nics[i].dropped;
	add_number(object, "sent", counters->sent);
	add_number(object, "delivered", counters->delivered);
	add_number(object, "malformed", counters->malformed);
	add_number(object, "overflowed", overflowed);
	add_number(object, "lost", counters->lost);
	add_number(object, "duplicated", counters->duplicated);
	add_number(object, "reordered", counters->reordered);
	add_number(object, "corrupted", counters->corrupted);
	add_number(object, "partitioned", counters->partitioned);
	return object;
}

static const char *list_counters(const struct call *call)
{
	struct json_object *adapters = add_array(call->reply, "adapters");

	for (unsigned int i = 0; i < call->simulation->adapter_count; i++) {
		const struct model *model = call->simulation->adapters[i].model;
		struct json_object *counters = json_object_new_object();

		for (size_t index = 0; model_counter_name(index); index++)
			add_number(counters, model_counter_name(index),
				   model_counter(model, index));
		json_object_array_add(adapters, counters);
	}
	json_object_object_add(call->reply, "switch", switch_counters(call->simulation));
	return NULL;
}

static const char *list_objects(const struct call *call)
{
	struct json_object *adapters = add_array(call->reply, "adapters");

	for (unsigned int i = 0; i < call->simulation->adapter_count; i++) {
		struct json_object *objects = json_object_new_array();

		model_live_objects(call->simulation->adapters[i].model, append_text, objects);
		json_object_array_add(adapters, objects);
	}
	return NULL;
}

static const char *list_reports(const struct call *call)
{
	const struct referee *referee = &call->simulation->referee;
	struct json_object *reports = add_array(call->reply, "reports");

	for (size_t i = 0; i < MIN(referee->count, REFEREE_MAX_KEPT); i++)
		append_text(reports, referee->kept[i]);
	if (referee->count > REFEREE_MAX_KEPT) {
		char rest[64];

		snprintf(rest, sizeof(rest), "and %" PRIu64 " more",
			 referee->count - REFEREE_MAX_KEPT);
		append_text(reports, rest);
	}
	return NULL;
}

static const char *take_reports(const struct call *call)
{
	list_reports(call);
	referee_forget(&call->simulation->referee);
	return NULL;
}

static const struct {
	const char *name;
	bool has_argument;
	const char *(*run)(const struct call *call); /* returns NULL, or what is wrong */
} commands[] = {
	{ "link", true, set_link },
	{ "impair", true, impair },
	{ "capture", true, capture },
	{ "counters", false, list_counters },
	{ "objects", false, list_objects },
	{ "reports", false, list_reports },
	{ "take-reports", false, take_reports },
};

static const char *execute(struct simulation *simulation, char *line, struct json_object *reply)
{
	line[strcspn(line, "\r\n")] = '\0';

	const char *name = strsep(&line, " ");

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(name, commands[i].name) && commands[i].has_argument == (line != NULL))
			return commands[i].run(&(struct call){ simulation, line, reply });
	return "expected link ADAPTER up|down, impair NAME=VALUE, capture FILE|off, counters, objects, reports or take-reports";
}

static ssize_t measure(void *owner, const uint8_t *data, size_t available)
{
	const uint8_t *newline = memchr(data, '\n', available);

	if (newline)
		return newline + 1 - data;
	return available < CONNECTION_INPUT_BYTES ? 0 : -1;
}

static void handle(void *owner, struct connection *connection, const uint8_t *message,
		   size_t length, struct passed_fds *fds)
{
	struct simulation *simulation = owner;
	struct json_object *reply = json_object_new_object();
	const char *complaint = "the line is too long";
	char line[MAX_LINE_BYTES + 1] = "";

	if (length <= MAX_LINE_BYTES)
		complaint = execute(simulation, memcpy(line, message, length), reply);
	if (complaint)
		json_object_object_add(reply, "error", json_object_new_string(complaint));
	/* So that whoever has seen a frame counted can find it in the file. */
	capture_flush(&simulation->capture);

	const char *text = json_object_to_json_string_ext(
		reply, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);

	connection_send(connection, text, strlen(text));
	connection_send(connection, "\n", 1);
	json_object_put(reply);
}

const struct service control_service = {
	.max_clients = 32,
	.measure = measure,
	.handle = handle,
};
