// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci_function.h"

#include <string.h>
#include <time.h>

uint64_t monotonic_ns(void *unused)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static bool read_memory(void *context, uint64_t address, void *to, size_t bytes)
{
	struct pci_function *function = context;

	return dma_load(&function->dma, address, to, bytes);
}

static bool write_memory(void *context, uint64_t address, const void *from, size_t bytes)
{
	struct pci_function *function = context;

	return dma_store(&function->dma, address, from, bytes);
}

static void interrupt(void *context, unsigned int vector)
{
	const struct pci_function *function = context;

	interrupts_raise(&function->interrupts, vector);
}

static void transmit(void *context, unsigned int port, const uint8_t *frame, size_t bytes)
{
	const struct pci_function *function = context;

	wire_send(function->wire, function->cables[port].switch_port, frame, bytes);
}

static void receive(void *opaque, const uint8_t *frame, size_t bytes)
{
	const struct cable *cable = opaque;

	model_receive(cable->function->model, cable->adapter_port, frame, bytes);
}

static void report(void *context, const char *rule, const char *text)
{
	const struct pci_function *function = context;

	referee_report(function->referee, function->number, rule, text);
}

bool pci_function_open(struct pci_function *function, const struct model_settings *settings,
		       unsigned int ports)
{
	struct model_config config = {
		.host = { .context = function,
			  .dma_read = read_memory,
			  .dma_write = write_memory,
			  .interrupt = interrupt,
			  .now_ns = monotonic_ns,
			  .transmit = transmit,
			  .violation = report },
		.settings = settings,
		.ports = ports,
	};

	for (unsigned int port = 0; port < ports; port++) {
		/* Locally administered, so that it is no real adapter's. */
		const uint8_t mac[] = { 0x02, 'M', 'A', 'N', function->number, port + 1 };

		memcpy(config.mac[port], mac, sizeof(mac));
	}
	config_space_reset(&function->config);
	interrupts_init(&function->interrupts);
	function->model = model_create(&config);
	if (!function->model)
		return false;
	for (unsigned int port = 0; port < ports; port++) {
		struct cable *cable = &function->cables[port];

		*cable = (struct cable){ function, port,
					 wire_attach(function->wire, receive, cable) };
	}
	return true;
}

void pci_function_reset(struct pci_function *function)
{
	model_reset(function->model);
	config_space_reset(&function->config);
}

void pci_function_unplug(struct pci_function *function)
{
	pci_function_reset(function);
	interrupts_clear(&function->interrupts);
	dma_unmap_all(&function->dma);
}

void pci_function_close(struct pci_function *function)
{
	pci_function_unplug(function);
	for (unsigned int port = 0; port < MODEL_MAX_PORTS; port++)
		if (function->cables[port].function)
			wire_detach(function->wire, function->cables[port].switch_port);
	model_destroy(function->model);
}
