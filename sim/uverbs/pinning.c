// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pinning.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/bytes.h"
#include "machine.h"
#include "object.h"

#define PAGES_AT_ONCE 4096
/* Under qemu-user, mincore() answers for the host's pages, which may be smaller than ours. */
#define SMALLEST_PAGE_BYTES 4096UL

/* Not by msync(), which valgrind would take for a read of the whole pages. */
static bool is_mapped(uint8_t *start, size_t bytes)
{
	size_t step = PAGES_AT_ONCE * SMALLEST_PAGE_BYTES;
	unsigned char unused[PAGES_AT_ONCE];

	for (size_t done = 0; done < bytes; done += step)
		if (mincore(start + done, MIN(step, bytes - done), unused))
			return false;
	return true;
}

static bool is_accessible(void *start, size_t bytes, bool writable)
{
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	/* A host that lacks this advice refuses it for an empty range too. */
	return is_mapped(start, bytes) &&
	       (!madvise(start, bytes, advice) || madvise(start, 0, advice));
}

/* The checks are those of ib_umem_get() in Linux, for a program without CAP_IPC_LOCK. */
int pin_buffer(struct object *owner, uint64_t address, uint64_t length, bool writable)
{
	uint64_t page_size = sysconf(_SC_PAGESIZE);
	uint64_t start = address - address % page_size;
	uint64_t bytes = (address + length - start + page_size - 1) / page_size * page_size;

	if (address + length < address || address + length > -page_size)
		return EINVAL;
	if (!machine.pinning_limit)
		return EPERM;
	if (!length)
		return EINVAL;
	if (bytes > machine.pinning_limit || machine.pinned_bytes > machine.pinning_limit - bytes)
		return ENOMEM;
	/* Not the whole last page, of which qemu-user may have mapped only a part */
	if (!is_accessible((void *)start, address + length - start, writable))
		return EFAULT;
	owner->pinned_bytes += bytes;
	machine.pinned_bytes += bytes;
	return 0;
}

void unpin_buffers(struct object *owner)
{
	machine.pinned_bytes -= owner->pinned_bytes;
	owner->pinned_bytes = 0;
}

void standin_limit_locked_memory(uint64_t bytes)
{
	machine_enter();
	machine.pinning_limit = bytes;
	machine_leave();
}

uint64_t standin_pinned_bytes(void)
{
	uint64_t bytes;

	machine_enter();
	bytes = machine.pinned_bytes;
	machine_leave();
	return bytes;
}
