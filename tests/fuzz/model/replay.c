/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The body of the model's fuzzers: plays a trace to a new adapter, and holds it to its promises. */
#undef NDEBUG
#include <assert.h>

#include "device/adapter.h"
#include "sparse_memory.h"
#include "trace.h"

/* A trace can ask for gigabytes of honest work, so the replay stops between calls past this. */
#define WORK_BUDGET_BYTES (1u << 20)
#define COST_OF_A_CALLBACK 64
#define FINAL_RUNS 12
#define MAX_PAGES 4096
#define LAST_TIME (UINT64_MAX / 2)

static struct {
	struct sparse_memory memory;
	uint64_t now_ns;
	size_t work_bytes;
} host;

/* Page 0 and the upper half of the bus are unmapped. */
static bool admit(uint64_t address, size_t bytes)
{
	assert(bytes && address % SPARSE_PAGE_BYTES + bytes <= SPARSE_PAGE_BYTES);
	host.work_bytes += COST_OF_A_CALLBACK + bytes;
	return (int64_t)address >= SPARSE_PAGE_BYTES;
}

static bool read_memory(void *context, uint64_t address, void *to, size_t bytes)
{
	if (!admit(address, bytes))
		return false;
	sparse_read(&host.memory, address, to, bytes);
	return true;
}

static bool write_memory(void *context, uint64_t address, const void *from, size_t bytes)
{
	if (!admit(address, bytes))
		return false;
	sparse_write(&host.memory, address, from, bytes);
	return true;
}

static void interrupt(void *context, unsigned int vector)
{
	assert(vector < MODEL_MSIX_VECTORS);
}

static uint64_t read_clock(void *context)
{
	return host.now_ns;
}

static void transmit(void *context, unsigned int port, const uint8_t *frame, size_t bytes)
{
	const struct model_config *config = context;

	assert(port < config->ports && bytes >= 14 && bytes <= MODEL_MAX_FRAME_BYTES);
	/* Lets ASan check the length. */
	sparse_write(&host.memory, 0, frame + bytes - 1, 1);
	host.work_bytes += COST_OF_A_CALLBACK + bytes;
}

static void report(void *context, const char *rule, const char *text)
{
	assert(*rule && *text && !strchr(text, '\n'));
}

static void ignore_event(void *context, const struct model_event *event)
{
}

static void run_at(struct model *model, uint64_t time)
{
	host.now_ns = MIN(MAX(host.now_ns, time), LAST_TIME);
	model_run(model);
}

static void execute(struct model *model, const uint8_t *head, const uint8_t *request, size_t bytes)
{
	uint8_t response[64];
	const struct model_command command = {
		get_le32(head), get_le16(head + 4), get_le32(head + 8), request,
		bytes,		response,	    sizeof(response),
	};

	model_execute(model, &command);
}

static void play(struct model *model, struct record record)
{
	uint8_t head[4 + MODEL_CQE_BYTES] = { 0 };
	const uint8_t *end = record.body + record.bytes;
	size_t rest;

	memcpy(head, record.body, MIN(record.bytes, sizeof(head)));
	switch (record.kind) {
	case RECORD_COMMAND:
		rest = record.bytes - MIN(record.bytes, 12);
		execute(model, head, end - rest, rest);
		break;
	case RECORD_BAR_WRITE:
		model_bar_write(model, get_le32(head + 8), get_le64(head), head[12]);
		model_bar_read(model, get_le32(head + 8), head[12]);
		break;
	case RECORD_MEMORY:
		rest = record.bytes - MIN(record.bytes, 8);
		sparse_write(&host.memory, get_le64(head), end - rest,
			     MIN(rest, SPARSE_PAGE_BYTES - get_le64(head) % SPARSE_PAGE_BYTES));
		break;
	case RECORD_FRAME:
		rest = record.bytes - MIN(record.bytes, 1);
		model_receive(model, head[0], end - rest, rest);
		break;
	case RECORD_RUN:
		run_at(model, get_le64(head));
		break;
	case RECORD_LINK:
		model_set_link(model, head[0]);
		break;
	case RECORD_CQE:
		model_inject_cqe(model, get_le32(head), head + 4);
		break;
	case RECORD_OPEN_EQ:
		model_open_eq(model, ignore_event, NULL);
		break;
	case RECORD_RESET:
		model_reset(model);
		break;
	case RECORD_CREATE:
		break;
	}
}

static struct model *create(struct record record, struct model_config *config)
{
	struct recorded_config recorded;
	uint32_t *values = recorded.settings.values;

	if (record.kind != RECORD_CREATE || record.bytes != sizeof(recorded))
		return NULL;
	memcpy(&recorded, record.body, sizeof(recorded));
	values[SETTING_MAX_PAGES] = MIN(values[SETTING_MAX_PAGES], MAX_PAGES);
	config->host = (struct model_host){ config,	read_memory, write_memory, interrupt,
					    read_clock, transmit,    report };
	config->settings = &recorded.settings;
	config->ports = recorded.ports;
	memcpy(config->mac, recorded.mac, sizeof(config->mac));

	struct model *model = model_create(config);

	config->settings = NULL;
	return model;
}

int LLVMFuzzerTestOneInput(const uint8_t *trace, size_t bytes)
{
	struct model_config config;
	struct record record;
	size_t offset = 0;
	struct model *model =
		trace_next(trace, bytes, &offset, &record) ? create(record, &config) : NULL;

	if (!model)
		return 0;
	host.memory.used = 0;
	host.now_ns = 0;
	host.work_bytes = 0;
	while (host.work_bytes < WORK_BUDGET_BYTES && trace_next(trace, bytes, &offset, &record))
		play(model, record);
	for (int i = 0; i < FINAL_RUNS && host.work_bytes < WORK_BUDGET_BYTES; i++)
		run_at(model, model_deadline(model));

	model_reset(model);
	assert(model_deadline(model) == MODEL_NEVER && !model_live_objects(model, NULL, NULL));
	assert(!model->pages_held && !model->device_memory_held && !model->gsi_rq && !model->rnic);
	model_destroy(model);
	return 0;
}
