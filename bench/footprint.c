// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * mana-footprint: prints the memory that a context and a QP take, and how many cache lines the
 * traffic of two unrelated QPs both changes. It stands in front of the allocator to learn which
 * blocks are the provider's or libibverbs'.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "uverbs/standin.h"
#include "work.h"

enum {
	MAX_BLOCKS = 256,
	MAX_LINES = 1 << 15,
};

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static struct block {
	const char *start;
	size_t bytes;
	bool readable;
} blocks[MAX_BLOCKS];
static __thread bool watching;

static void *note(void *start, size_t bytes, bool readable, const void *caller)
{
	struct block *block = blocks;
	Dl_info library;

	if (!watching || !dladdr(caller, &library) ||
	    (!strstr(library.dli_fname, "/libmana.") && !strstr(library.dli_fname, "/libmana-") &&
	     !strstr(library.dli_fname, "/libibverbs.")))
		return start;
	while (block->start)
		stop_unless(++block != blocks + MAX_BLOCKS, "noting a block");
	*block = (struct block){ start, bytes, readable };
	return start;
}

void *malloc(size_t size)
{
	return note(__libc_malloc(size), size, true, __builtin_return_address(0));
}

void *calloc(size_t nmemb, size_t size)
{
	return note(__libc_calloc(nmemb, size), nmemb * size, true, __builtin_return_address(0));
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	*memptr = note(__libc_memalign(alignment, size), size, true, __builtin_return_address(0));
	return *memptr ? 0 : ENOMEM;
}

void free(void *ptr)
{
	for (int i = 0; watching && i < MAX_BLOCKS; i++)
		if (blocks[i].start == ptr)
			blocks[i] = (struct block){};
	__libc_free(ptr);
}

/* The doorbell page is the one mapping of a file. */
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
	typeof(mmap) *next = (typeof(mmap) *)dlsym(RTLD_NEXT, "mmap");

	return note(next(addr, len, prot, flags, fd, offset), (len + 4095) & ~(size_t)4095, fd < 0,
		    __builtin_return_address(0));
}

static size_t bytes_held(void)
{
	size_t bytes = 0;

	for (int i = 0; i < MAX_BLOCKS; i++)
		bytes += blocks[i].bytes;
	return bytes;
}

static void exchange(struct rig *rig)
{
	rig_deal(rig, IBV_WR_RDMA_READ, 1);
	post_sends(rig, 1);
	post_receives(rig, 1);
	rig_acknowledge(rig, ROUND, ROUND);
	rig_deliver(rig, ROUND);
	poll_sends(rig, 16);
	poll_receives(rig, 16);
}

/* Lists the lines in which an exchange changes a byte. Two blocks may share one. */
static size_t find_changed_lines(struct rig *rig, uintptr_t *lines)
{
	char *before[MAX_BLOCKS] = {};
	size_t count = 0;

	for (int i = 0; i < MAX_BLOCKS; i++)
		if (blocks[i].readable)
			before[i] =
				memcpy(malloc(blocks[i].bytes), blocks[i].start, blocks[i].bytes);
	exchange(rig);
	for (int i = 0; i < MAX_BLOCKS; i++) {
		for (size_t at = 0; before[i] && at < blocks[i].bytes; at++) {
			uintptr_t line = (uintptr_t)(blocks[i].start + at) / LINE_BYTES;

			if (before[i][at] != blocks[i].start[at] &&
			    (!count || lines[count - 1] != line)) {
				stop_unless(count < MAX_LINES, "listing lines");
				lines[count++] = line;
			}
		}
		free(before[i]);
	}
	stop_unless(count, "seeing the traffic");
	return count;
}

static size_t count_shared_lines(struct rig *one, struct rig *other)
{
	static uintptr_t ones[MAX_LINES], others[MAX_LINES];
	size_t one_count = find_changed_lines(one, ones);
	size_t other_count = find_changed_lines(other, others);
	size_t shared = 0;

	for (size_t i = 0; i < one_count; i++)
		for (size_t j = 0; j < other_count; j++)
			shared += ones[i] == others[j];
	return shared;
}

/* A lock leaves no changed byte behind. If the two shared one, this would never return. */
static void exchange_while_locked(struct rig *locked, struct rig *other)
{
	rig_deal(locked, IBV_WR_SEND, 1);
	post_receives(locked, 1);
	rig_deliver(locked, ROUND);
	stop_unless(!ibv_start_poll(locked->cq_ex, &(struct ibv_poll_cq_attr){}), "locking a CQ");
	ibv_wr_start(locked->endpoints->ex);
	exchange(other);
	ibv_wr_abort(locked->endpoints->ex);
	ibv_end_poll(locked->cq_ex);
}

int main(void)
{
	static struct rig one, other, extended;
	struct shape shape = {};
	struct ibv_qp *qp;
	size_t before;

	standin_tolerate("all");
	standin_hold(true);
	/* Once beforehand, so that the list of devices is not counted. */
	ibv_close_device(open_device("mana_0"));

	watching = true;
	shape.context = open_device("mana_0");
	printf("context-bytes %zu\n", bytes_held());

	stop_unless(rig_open(&one, shape) && rig_open(&other, shape), "creating QPs");
	printf("shared-lines %zu\n", count_shared_lines(&one, &other));

	before = bytes_held();
	qp = rig_create_qp(&one, DEPTH);
	stop_unless(qp, "creating a QP");
	printf("qp-bytes %zu\n", bytes_held() - before);

	watching = false;
	shape.extended = true;
	if (rig_open(&extended, shape))
		exchange_while_locked(&extended, &one);
	return 0;
}
