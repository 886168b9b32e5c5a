// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Whether the device acts on the rollback trailer alone, with no SQ doorbell. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "probes.h"
#include "rnic.h"

#define UNIT_BYTES 32
#define WRITE_WQE_BYTES 64
#define SMALLEST_RING 4096
#define TRAILER_SIGNATURE 0x4b424c52

struct trailer {
	uint32_t signature, bytes, left, right;
};

struct block {
	uint8_t *start;
	size_t bytes;
};

/* libmana asks a parent domain for all of a QP's rings at once, the requester SQ first. */
static void *allocate_rings(struct ibv_pd *pd, void *pd_context, size_t bytes, size_t alignment,
			    uint64_t resource_type)
{
	struct block *rings = pd_context;
	void *memory;

	if (rings->start)
		return IBV_ALLOCATOR_USE_DEFAULT;
	if (posix_memalign(&memory, alignment, bytes))
		return NULL;
	*rings = (struct block){ memory, bytes };
	return memset(memory, 0, bytes);
}

static void free_rings(struct ibv_pd *pd, void *pd_context, void *memory, uint64_t resource_type)
{
	free(memory);
}

static struct trailer *find_trailer(const struct block *rings)
{
	for (size_t ring = SMALLEST_RING; ring + sizeof(struct trailer) <= rings->bytes;
	     ring *= 2) {
		struct trailer *trailer = (struct trailer *)(rings->start + ring);

		if (le32toh(trailer->signature) == TRAILER_SIGNATURE)
			return trailer;
	}
	fail("the QP's rings hold no rollback trailer");
}

/* A copy of the first WQE, with the next PSN and the next SSN. */
static void append_unannounced_write(const struct block *rings)
{
	uint32_t *wqe = memcpy(rings->start + WRITE_WQE_BYTES, rings->start, WRITE_WQE_BYTES);

	wqe[2] = htole32(le32toh(wqe[2]) + (1 << 8));
	wqe[3] = htole32(le32toh(wqe[3]) + 1);
	__atomic_store_n(&find_trailer(rings)->right, htole32(WRITE_WQE_BYTES / UNIT_BYTES),
			 __ATOMIC_RELEASE);
}

void probe_trailer_read(void)
{
	struct block *rings = scratch(sizeof(*rings));
	struct ibv_parent_domain_init_attr attr = {
		.pd = adapter.pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate_rings,
		.free = free_rings,
		.pd_context = rings,
	};
	struct ibv_pd *parent = created(ibv_alloc_parent_domain(adapter.context, &attr));
	struct watched watched;
	struct cqe cqe;

	defer(release_pd, parent);
	watched = watch(open_pair_with((struct borrowed){ .pd = parent }, .psn = FIRST_PSN));
	complete_writes(&watched, 1);
	order_recv(watched.far, .wr_id = 0);
	append_unannounced_write(rings);
	arm_psn(&watched, FIRST_PSN + 1);
	observe(find_type(&watched.cq[SEND_SIDE], CQE_PSN_REACHED, &cqe) ? "eagerly" : "on-retry");
}
