/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One adapter: the model, wired to a client's memory and interrupts and to the switch. */
#ifndef MANASIM_PCI_FUNCTION_H
#define MANASIM_PCI_FUNCTION_H

#include "config_space.h"
#include "device/model.h"
#include "dma.h"
#include "interrupts.h"
#include "referee.h"
#include "wire.h"

enum client_state {
	CLIENT_AWAITED,
	CLIENT_CONNECTED,
	CLIENT_NEGOTIATED,
	CLIENT_GONE,
};

struct cable {
	struct pci_function *function;
	unsigned int adapter_port;
	int switch_port;
};

struct pci_function {
	/* The caller fills these three. */
	unsigned int number;
	struct wire *wire;
	struct referee *referee;

	struct model *model;
	struct cable cables[MODEL_MAX_PORTS];
	struct config_space config;
	struct interrupts interrupts;
	struct dma dma;
	enum client_state client;
	bool client_misspoke; /* it sent something that is not vfio-user */
};

/* The switch must have `ports` ports free. False, with errno set, on failure. */
bool pci_function_open(struct pci_function *function, const struct model_settings *settings,
		       unsigned int ports);
void pci_function_close(struct pci_function *function);
void pci_function_reset(struct pci_function *function);
/* A reset that also lets go of the client's memory and eventfds. */
void pci_function_unplug(struct pci_function *function);

/* The clock of the adapters and of the switch. */
uint64_t monotonic_ns(void *unused);

#endif
