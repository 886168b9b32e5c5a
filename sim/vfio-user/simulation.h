/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* All that one manasim holds. */
#ifndef MANASIM_SIMULATION_H
#define MANASIM_SIMULATION_H

#include "capture.h"
#include "nic.h"
#include "options.h"
#include "pci_function.h"

struct simulation {
	struct wire *wire;
	struct capture capture;
	struct referee referee;
	unsigned int adapter_count;
	struct pci_function adapters[MAX_ADAPTERS];
	unsigned int nic_count;
	struct nic nics[MAX_NICS];
};

#endif
