/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The PCI configuration space of a MANA virtual function: one 64-bit BAR, and MSI-X. */
#ifndef MANASIM_CONFIG_SPACE_H
#define MANASIM_CONFIG_SPACE_H

#include <linux/pci_regs.h>
#include <stddef.h>
#include <stdint.h>

struct config_space {
	uint8_t bytes[PCI_CFG_SPACE_SIZE];
	uint8_t writable_bits[PCI_CFG_SPACE_SIZE];
};

void config_space_reset(struct config_space *space);
/* The caller has checked the bounds. */
void config_space_write(struct config_space *space, size_t offset, const uint8_t *data,
			size_t count);

#endif
