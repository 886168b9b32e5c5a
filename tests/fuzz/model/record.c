/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Saves the life of each adapter in a test as a seed. The linker sends calls of model_x() to
 * __wrap_model_x(), the model's own among them; those are left out, as a replay repeats them.
 */
#include <stdlib.h>
#include <sys/queue.h>

#include "seed.h"
#include "sparse_memory.h"
#include "trace.h"

#define MAX_SEED_BYTES 24576
/* Longer reads are of payload, which steers nothing. */
#define MAX_RECORDED_READ 512

#define WRAPPED(function) __typeof__(function) __real_##function, __wrap_##function
WRAPPED(model_create);
WRAPPED(model_destroy);
WRAPPED(model_reset);
WRAPPED(model_bar_write);
WRAPPED(model_doorbell);
WRAPPED(model_receive);
WRAPPED(model_set_link);
WRAPPED(model_run);
WRAPPED(model_execute);
WRAPPED(model_open_eq);
WRAPPED(model_inject_cqe);

struct recording {
	LIST_ENTRY(recording) link;
	struct model *model;
	struct model_host host;
	unsigned int depth;
	bool is_full;
	size_t bytes;
	uint8_t trace[MAX_SEED_BYTES];
	struct sparse_memory replayed; /* what a replay's memory will hold */
};

static LIST_HEAD(, recording) recordings;

static void append(struct recording *recording, enum record_kind kind, const void *head,
		   size_t head_bytes, const void *rest, size_t rest_bytes)
{
	uint8_t body[MAX_RECORD_BYTES];

	if (recording->is_full || rest_bytes > sizeof(body) - head_bytes)
		return;
	if (head_bytes)
		memcpy(body, head, head_bytes);
	if (rest_bytes)
		memcpy(body + head_bytes, rest, rest_bytes);
	recording->is_full = !trace_append(recording->trace, &recording->bytes, MAX_SEED_BYTES,
					   (struct record){ kind, body, head_bytes + rest_bytes });
}

static struct recording *enter(const struct model *model)
{
	struct recording *recording = LIST_FIRST(&recordings);

	while (recording->model != model)
		recording = LIST_NEXT(recording, link);
	recording->depth++;
	return recording;
}

/* A call is recorded when it ends, and so after the memory that it read. */
static void leave(struct recording *recording, enum record_kind kind, const void *head,
		  size_t head_bytes, const void *rest, size_t rest_bytes)
{
	if (!--recording->depth)
		append(recording, kind, head, head_bytes, rest, rest_bytes);
}

static bool read_memory(void *context, uint64_t address, void *to, size_t bytes)
{
	struct recording *recording = context;
	uint8_t replayed[MAX_RECORDED_READ];

	if (!recording->host.dma_read(recording->host.context, address, to, bytes))
		return false;
	if (recording->is_full || bytes > sizeof(replayed))
		return true;
	sparse_read(&recording->replayed, address, replayed, bytes);
	if (memcmp(replayed, to, bytes) != 0) {
		sparse_write(&recording->replayed, address, to, bytes);
		append(recording, RECORD_MEMORY, &(uint64_t){ htole64(address) }, 8, to, bytes);
	}
	return true;
}

static bool write_memory(void *context, uint64_t address, const void *from, size_t bytes)
{
	struct recording *recording = context;

	sparse_write(&recording->replayed, address, from, bytes);
	return recording->host.dma_write(recording->host.context, address, from, bytes);
}

static const struct model_host *host_of(void *recording)
{
	return &((struct recording *)recording)->host;
}

static void interrupt(void *context, unsigned int vector)
{
	host_of(context)->interrupt(host_of(context)->context, vector);
}

static uint64_t read_clock(void *context)
{
	return host_of(context)->now_ns(host_of(context)->context);
}

static void transmit(void *context, unsigned int port, const uint8_t *frame, size_t bytes)
{
	host_of(context)->transmit(host_of(context)->context, port, frame, bytes);
}

static void report(void *context, const char *rule, const char *text)
{
	host_of(context)->violation(host_of(context)->context, rule, text);
}

struct model *__wrap_model_create(const struct model_config *config)
{
	struct model_config watched = *config;
	struct recorded_config recorded = { .ports = config->ports };

	if (!config->settings)
		return __real_model_create(config);

	struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return NULL;
	recording->host = config->host;
	watched.host = (struct model_host){ recording,	read_memory, write_memory, interrupt,
					    read_clock, transmit,    report };
	recording->model = __real_model_create(&watched);
	LIST_INSERT_HEAD(&recordings, recording, link);
	recorded.settings = *config->settings;
	memcpy(recorded.mac, config->mac, sizeof(recorded.mac));
	append(recording, RECORD_CREATE, &recorded, sizeof(recorded), NULL, 0);
	return recording->model;
}

void __wrap_model_destroy(struct model *model)
{
	struct recording *recording = enter(model);

	__real_model_destroy(model);
	save_seed(recording->trace, recording->bytes);
	LIST_REMOVE(recording, link);
	free(recording);
}

void __wrap_model_reset(struct model *model)
{
	struct recording *recording = enter(model);

	__real_model_reset(model);
	leave(recording, RECORD_RESET, NULL, 0, NULL, 0);
}

static void leave_write(struct recording *recording, uint32_t offset, uint64_t value,
			unsigned int bytes)
{
	uint8_t body[16];

	put_le64(body, value);
	put_le32(body + 8, offset);
	put_le32(body + 12, bytes);
	leave(recording, RECORD_BAR_WRITE, body, sizeof(body), NULL, 0);
}

void __wrap_model_bar_write(struct model *model, uint64_t offset, uint64_t value,
			    unsigned int bytes)
{
	struct recording *recording = enter(model);

	__real_model_bar_write(model, offset, value, bytes);
	leave_write(recording, offset, value, bytes);
}

void __wrap_model_doorbell(struct model *model, uint32_t page, uint32_t offset, uint64_t value,
			   unsigned int bytes)
{
	struct recording *recording = enter(model);

	__real_model_doorbell(model, page, offset, value, bytes);
	leave_write(recording, MODEL_DOORBELL_BASE + page * MODEL_DOORBELL_PAGE_BYTES + offset,
		    value, bytes);
}

void __wrap_model_receive(struct model *model, unsigned int port, const uint8_t *frame,
			  size_t bytes)
{
	struct recording *recording = enter(model);

	__real_model_receive(model, port, frame, bytes);
	leave(recording, RECORD_FRAME, &(uint8_t){ port }, 1, frame, bytes);
}

void __wrap_model_set_link(struct model *model, bool up)
{
	struct recording *recording = enter(model);

	__real_model_set_link(model, up);
	leave(recording, RECORD_LINK, &(uint8_t){ up }, 1, NULL, 0);
}

void __wrap_model_run(struct model *model)
{
	struct recording *recording = enter(model);
	uint64_t now = read_clock(recording);
	bool is_due = model_deadline(model) <= now;

	__real_model_run(model);
	if (is_due)
		leave(recording, RECORD_RUN, &(uint64_t){ htole64(now) }, 8, NULL, 0);
	else
		recording->depth--;
}

uint32_t __wrap_model_execute(struct model *model, const struct model_command *command)
{
	struct recording *recording = enter(model);
	uint32_t status = __real_model_execute(model, command);
	const uint32_t head[] = { htole32(command->code), htole32(command->version),
				  htole32(command->device) };

	leave(recording, RECORD_COMMAND, head, sizeof(head), command->request,
	      command->request_bytes);
	return status;
}

int __wrap_model_open_eq(struct model *model, model_event_fn *deliver, void *context)
{
	leave(enter(model), RECORD_OPEN_EQ, NULL, 0, NULL, 0);
	return __real_model_open_eq(model, deliver, context);
}

bool __wrap_model_inject_cqe(struct model *model, uint32_t cq_id,
			     const uint8_t cqe[MODEL_CQE_BYTES])
{
	leave(enter(model), RECORD_CQE, &(uint32_t){ htole32(cq_id) }, 4, cqe, MODEL_CQE_BYTES);
	return __real_model_inject_cqe(model, cq_id, cqe);
}
