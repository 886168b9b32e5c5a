/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MANA_HW_DOORBELL_H
#define MANA_HW_DOORBELL_H

#include <util/mmio.h>
#include <util/udma_barrier.h>

#include "hw/gdma.h"

enum gdma_doorbell {
	GDMA_DOORBELL_SQ = 0x000,
	GDMA_DOORBELL_RQ = 0x400,
	GDMA_DOORBELL_PSN = 0x408,
	GDMA_DOORBELL_CQ = 0x800,
};

#define GDMA_DOORBELL_ONE_WQE (1U << 24)
#define GDMA_DOORBELL_MAX_COUNT 255U
#define GDMA_DOORBELL_ARM (1U << 31)

/*
 * The doorbell page is write-combining (mana_ib_mmap in Linux), so the store can linger in this
 * core. Drain it at once, or the next doorbell may merge with it or overtake it.
 */
MANA_INLINE void gdma_doorbell_store(void *page, enum gdma_doorbell doorbell, uint32_t id_and_count,
				     uint32_t value)
{
	mmio_write64_le((char *)page + doorbell, htole64((uint64_t)value << 32 | id_and_count));
	mmio_flush_writes();
}

/* A write-combining store may also overtake the WQEs that it announces: fence those first. */
MANA_INLINE void gdma_doorbell_ring(void *page, enum gdma_doorbell doorbell, uint32_t id_and_count,
				    uint32_t value)
{
	mmio_wc_start();
	gdma_doorbell_store(page, doorbell, id_and_count, value);
}

#endif
