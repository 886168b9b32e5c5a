// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "raw.h"

#include <endian.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define OWNER_LAPS 8

struct raw_cq view_cq(struct ibv_cq *cq)
{
	struct raw_cq raw = {};
	struct manadv_obj object = { .cq = { cq, &raw.ring } };

	check_ok(manadv_init_obj(&object, MANADV_OBJ_CQ));
	raw.next = raw.ring.count;
	return raw;
}

bool read_cqe(struct raw_cq *cq, struct cqe *cqe)
{
	const uint32_t *slot = (uint32_t *)cq->ring.buf + cq->next % cq->ring.count * CQE_WORDS;
	uint32_t last_word = le32toh(__atomic_load_n(&slot[CQE_WORDS - 1], __ATOMIC_ACQUIRE));

	if (field(last_word, 31, 29) != cq->next / cq->ring.count % OWNER_LAPS)
		return false;
	for (int i = 0; i < CQE_WORDS; i++)
		cqe->word[i] = le32toh(slot[i]);
	cq->next++;
	return true;
}

struct cqe await_cqe(struct raw_cq *cq)
{
	struct wait wait = start_wait();
	struct cqe cqe;

	while (!read_cqe(cq, &cqe))
		if (!keep_waiting(&wait))
			fail("the device wrote no CQE");
	return cqe;
}

static int unmap_page(void *page)
{
	return munmap(page, sysconf(_SC_PAGESIZE)) ? errno : 0;
}

/* A second mapping of the context's page, as a DPDK secondary process makes. */
static uint8_t *doorbell_page(void)
{
	static void *page;

	if (!page) {
		page = mmap(NULL, sysconf(_SC_PAGESIZE), PROT_WRITE, MAP_SHARED,
			    adapter.context->cmd_fd, 0);
		check(page != MAP_FAILED);
		defer(unmap_page, page);
	}
	return page;
}

/* The page is write-combining, so an ordinary fence does not order stores to it. */
static void drain_stores(void)
{
#if defined(__x86_64__)
	__builtin_ia32_sfence();
#elif defined(__aarch64__)
	__asm__ volatile("dsb st" ::: "memory");
#endif
	atomic_signal_fence(memory_order_seq_cst);
}

void ring(enum doorbell doorbell, uint32_t queue_id, uint8_t count, uint32_t value)
{
	volatile uint64_t *target = (uint64_t *)(doorbell_page() + doorbell);

	drain_stores();
	*target = htole64((uint64_t)value << 32 | (uint32_t)count << 24 | queue_id);
	drain_stores();
}

int modify_state_directly(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ib_uverbs_modify_qp command = {
		.qp_handle = qp->handle,
		.attr_mask = IBV_QP_STATE,
		.qp_state = state,
	};
	const struct ib_uverbs_attr attributes[] = {
		{ UVERBS_ATTR_WRITE_CMD, sizeof(uint64_t), .data = IB_USER_VERBS_CMD_MODIFY_QP },
		{ UVERBS_ATTR_CORE_IN, sizeof(command), .data = (uintptr_t)&command },
	};
	struct ib_uverbs_ioctl_hdr *header = scratch(sizeof(*header) + sizeof(attributes));

	header->length = sizeof(*header) + sizeof(attributes);
	header->object_id = UVERBS_OBJECT_DEVICE;
	header->method_id = UVERBS_METHOD_INVOKE_WRITE;
	header->num_attrs = COUNT_OF(attributes);
	header->driver_id = RDMA_DRIVER_MANA;
	memcpy(header->attrs, attributes, sizeof(attributes));
	return ioctl(qp->context->cmd_fd, RDMA_VERBS_IOCTL, header) ? errno : 0;
}
