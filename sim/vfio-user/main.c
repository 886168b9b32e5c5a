// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "control.h"
#include "log.h"
#include "loop.h"
#include "protocol.h"
#include "simulation.h"

enum exit_status {
	STATUS_CLEAN,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_REPORTED,
};

static void capture(void *opaque, const uint8_t *frame, size_t length)
{
	struct simulation *simulation = opaque;

	capture_frame(&simulation->capture, frame, length);
}

static bool add_adapter(struct simulation *simulation, const struct options *options,
			struct loop *loop)
{
	unsigned int number = simulation->adapter_count;
	struct pci_function *adapter = &simulation->adapters[number];

	adapter->number = number;
	adapter->wire = simulation->wire;
	adapter->referee = &simulation->referee;
	if (!pci_function_open(adapter, &options->settings[number], options->ports)) {
		log_line("cannot create adapter %u: %s", number, strerror(errno));
		return false;
	}
	simulation->adapter_count++;
	return loop_listen(loop, options->adapter_paths[number], &vfio_user_service, adapter);
}

static bool set_up(struct simulation *simulation, const struct options *options, struct loop *loop)
{
	simulation->referee.allowed = options->allowed_rules;
	simulation->referee.allowed_count = options->allowed_count;
	while (simulation->adapter_count < options->adapter_count)
		if (!add_adapter(simulation, options, loop))
			return false;
	for (unsigned int i = 0; i < options->nic_count; i++) {
		nic_attach(&simulation->nics[simulation->nic_count++], simulation->wire);
		if (!loop_listen(loop, options->nic_paths[i], &nic_service, &simulation->nics[i]))
			return false;
	}
	if (options->control_path &&
	    !loop_listen(loop, options->control_path, &control_service, simulation))
		return false;
	/* Last, so that a start that fails leaves an earlier capture whole. */
	return !options->pcap_path || capture_start(&simulation->capture, options->pcap_path);
}

/* Gives every part a turn, and returns how long they can then be left alone. */
static uint64_t advance(struct simulation *simulation)
{
	wire_run(simulation->wire);
	for (unsigned int i = 0; i < simulation->adapter_count; i++)
		model_run(simulation->adapters[i].model);

	uint64_t due = wire_next_due(simulation->wire);
	uint64_t now = monotonic_ns(NULL);

	for (unsigned int i = 0; i < simulation->adapter_count; i++)
		due = MIN(due, model_deadline(simulation->adapters[i].model));
	if (due == WIRE_NEVER)
		return LOOP_FOREVER;
	return due > now ? due - now : 0;
}

static bool guests_have_left(const struct simulation *simulation)
{
	bool any_left = false;

	for (unsigned int i = 0; i < simulation->adapter_count; i++) {
		const struct pci_function *adapter = &simulation->adapters[i];

		if (adapter->client == CLIENT_NEGOTIATED)
			return false;
		any_left |= adapter->client == CLIENT_GONE;
	}
	return any_left;
}

static enum exit_status simulate(struct simulation *simulation, const struct options *options)
{
	struct loop *loop = loop_create();
	bool succeeded = loop && set_up(simulation, options, loop);

	if (!loop)
		log_line("cannot start: %s", strerror(errno));
	if (succeeded) {
		puts("ready");
		fflush(stdout);
		while (loop_turn(loop, advance(simulation)) && !guests_have_left(simulation))
			continue;
	}
	loop_destroy(loop);
	for (unsigned int i = 0; i < simulation->adapter_count; i++) {
		succeeded &= !simulation->adapters[i].client_misspoke;
		pci_function_close(&simulation->adapters[i]);
	}
	capture_stop(&simulation->capture);
	if (simulation->referee.count) {
		log_line("failed: the referee made %" PRIu64 " report%s", simulation->referee.count,
			 simulation->referee.count == 1 ? "" : "s");
		return STATUS_REPORTED;
	}
	return succeeded && !simulation->capture.lost_frames ? STATUS_CLEAN : STATUS_FAILED;
}

int main(int argc, char **argv)
{
	static struct simulation simulation;
	struct wire_hooks hooks = { monotonic_ns, capture, &simulation };
	struct options options;

	simulation.wire = wire_create(&hooks);
	if (!simulation.wire) {
		log_line("cannot start: %s", strerror(errno));
		return STATUS_FAILED;
	}

	enum parse_result parsed = options_parse(&options, simulation.wire, argc, argv);
	enum exit_status status = parsed == PARSE_ANSWERED ? STATUS_CLEAN : STATUS_USAGE;

	if (parsed == PARSE_RUN)
		status = simulate(&simulation, &options);
	wire_destroy(simulation.wire);
	return (int)status;
}
