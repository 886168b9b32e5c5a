/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The host's side of the test driver: memory, the clock, and records of what the adapter did. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MAX_RUNS 100000

static bool is_mapped(uint64_t address, size_t bytes)
{
	assert_true(address % PAGE + bytes <= PAGE);
	return address - MEMORY_BASE < MEMORY_BYTES;
}

static bool read_memory(void *host, uint64_t address, void *to, size_t bytes)
{
	return is_mapped(address, bytes) && memcpy(to, at(host, address), bytes);
}

static bool write_memory(void *host, uint64_t address, const void *from, size_t bytes)
{
	return is_mapped(address, bytes) && memcpy(at(host, address), from, bytes);
}

static void record_interrupt(void *context, unsigned int vector)
{
	struct host *host = context;

	assert_in_range(vector, 0, MODEL_MSIX_VECTORS - 1);
	host->interrupts[vector]++;
}

static uint64_t read_clock(void *host)
{
	return ((struct host *)host)->now_ns;
}

static void record_frame(void *context, unsigned int port, const uint8_t *data, size_t bytes)
{
	struct host *host = context;

	assert_in_range(bytes, 14, MODEL_MAX_FRAME_BYTES);
	if (host->sent_count < KEPT) {
		struct frame *frame = &host->sent[host->sent_count];

		frame->port = port;
		frame->bytes = bytes;
		memcpy(frame->data, data, bytes);
	}
	host->sent_count++;
}

static void record_report(void *context, const char *rule, const char *text)
{
	struct host *host = context;

	if (host->report_count < KEPT)
		snprintf(host->reports[host->report_count++], sizeof(host->reports[0]), "%s: %s",
			 rule, text);
}

static void record_event(void *context, const struct model_event *event)
{
	struct host *host = context;

	if (host->event_count < KEPT)
		host->events[host->event_count] = *event;
	host->event_count++;
}

struct host *host_create(const char *settings_text)
{
	static uint8_t hosts_made;
	struct host *host = calloc(1, sizeof(*host));
	struct model_settings settings;
	struct model_config config = {
		.host = { host, read_memory, write_memory, record_interrupt, read_clock,
			  record_frame, record_report },
		.settings = &settings,
		.ports = 2,
		.mac = { { 2, 0, 0, 0, hosts_made, 1 }, { 2, 0, 0, 0, hosts_made, 2 } },
	};
	char error[200];

	hosts_made++;
	model_settings_init(&settings);
	if (!model_settings_parse(&settings, settings_text, error, sizeof(error)))
		fail_msg("%s", error);
	memcpy(host->mac, config.mac, sizeof(host->mac));
	host->memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	host->sent = calloc(KEPT, sizeof(*host->sent));
	host->model = model_create(&config);
	assert_true(host->memory != MAP_FAILED && host->sent && host->model);
	host->eq_id = model_open_eq(host->model, record_event, host);
	return host;
}

void host_destroy(struct host *host)
{
	size_t unexpected = host->report_count;

	for (size_t i = 0; i < unexpected; i++)
		print_error("unexpected report: %s\n", host->reports[i]);
	model_destroy(host->model);
	munmap(host->memory, MEMORY_BYTES);
	free(host->sent);
	free(host);
	assert_int_equal(unexpected, 0);
}

int host_setup(void **state)
{
	*state = host_create(*state);
	return 0;
}

int host_teardown(void **state)
{
	host_destroy(*state);
	return 0;
}

void settle(struct host *host)
{
	for (int runs = 0; model_deadline(host->model) <= host->now_ns; runs++) {
		assert_true(runs < MAX_RUNS);
		model_run(host->model);
	}
}

void expect_report(struct host *host, const char *rule, const char *words)
{
	const char *report = host->report_count ? host->reports[0] : "no report";

	if (strncmp(report, rule, strlen(rule)) != 0 || report[strlen(rule)] != ':' ||
	    !strstr(report, words))
		fail_msg("expected '%s: ...%s...', got '%s'", rule, words, report);
	memmove(host->reports, host->reports + 1, --host->report_count * sizeof(host->reports[0]));
}

uint64_t counter(const struct host *host, const char *name)
{
	uint64_t value = 0;

	assert_true(model_counter_by_name(host->model, name, &value));
	return value;
}

uint64_t allocate(struct host *host, size_t bytes)
{
	uint64_t address = MEMORY_BASE + host->memory_used;

	host->memory_used += roundup(bytes, PAGE);
	assert_true(host->memory_used <= MEMORY_BYTES);
	return address;
}

uint8_t *at(const struct host *host, uint64_t address)
{
	return host->memory + (address - MEMORY_BASE);
}
