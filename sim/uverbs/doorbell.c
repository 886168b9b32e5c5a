// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "doorbell.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/bytes.h"
#include "machine.h"
#include "store.h"

#define MAX_PAGES 4096

/* The pages are side by side, so that telling them from other memory needs no lock. */
static _Atomic(uint8_t *) pages;
static struct context *owners[MAX_PAGES];
static size_t pages_ever_used;

/* Pages in whose place the program has mapped something else, until it unmaps that */
static bool replaced[MAX_PAGES];

static struct {
	bool on;
	struct standin_doorbell *entries;
	size_t taken, count, capacity;
} history;

static size_t page_size(void)
{
	return getpagesize();
}

static uint8_t *page_at(size_t index)
{
	return atomic_load_explicit(&pages, memory_order_relaxed) + index * page_size();
}

static size_t index_of(const void *address)
{
	return ((uintptr_t)address - (uintptr_t)page_at(0)) / page_size();
}

bool is_doorbell_page(const void *address)
{
	return atomic_load_explicit(&pages, memory_order_relaxed) && index_of(address) < MAX_PAGES;
}

static void replace_page(size_t index, int protection, int flags, int fd)
{
	if (!map_page_at(page_at(index), protection, flags, fd))
		machine_die("cannot map a doorbell page: %s", strerror(errno));
}

/*
 * A trapped page lies beyond the end of an empty file. A protected page would raise SIGSEGV, which
 * a debugger could not tell from the program's own crashes, and valgrind would call an error.
 */
static void set_trapped(size_t index, bool trapped)
{
	int file;

	if (!trapped) {
		replace_page(index, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
		return;
	}
	/* It is emptied last, as qemu-user with large pages maps nothing past a file's end. */
	file = memfd_create("doorbell", MFD_CLOEXEC);
	if (file < 0 || ftruncate(file, page_size()))
		machine_die("cannot make a doorbell page: %s", strerror(errno));
	replace_page(index, PROT_READ | PROT_WRITE, MAP_SHARED, file);
	if (ftruncate(file, 0))
		machine_die("cannot trap a doorbell page: %s", strerror(errno));
	close(file);
}

int doorbell_map(struct context *context, size_t length, int flags, off_t offset, void **page)
{
	size_t index = 0;
	int error = machine_admit_command();

	if (error)
		return error;
	if (!context->has_doorbell_page || offset || !length || length > page_size() ||
	    (flags & (MAP_TYPE | MAP_FIXED)) != MAP_SHARED)
		return EINVAL;

	if (!pages) {
		void *all = mmap(NULL, MAX_PAGES * page_size(), PROT_NONE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (all == MAP_FAILED)
			return ENOMEM;
		pages = all;
		trap_faults();
	}
	while (index < MAX_PAGES && (owners[index] || replaced[index]))
		index++;
	if (index == MAX_PAGES)
		return ENOMEM;

	owners[index] = context;
	set_trapped(index, !context->is_untrapped);
	pages_ever_used = MAX(pages_ever_used, index + 1);
	context->references++;
	machine.objects++;
	*page = page_at(index);
	return 0;
}

void doorbell_unmap(void *page, bool is_replaced)
{
	size_t index = index_of(page);

	replaced[index] = is_replaced;
	replace_page(index, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!owners[index])
		return;
	context_put(owners[index]);
	owners[index] = NULL;
	machine.objects--;
}

static void ring(const struct context *context, uint32_t offset, uint64_t value)
{
	if (context->has_doorbell_page)
		model_doorbell(context->adapter->model, context->doorbell_page, offset, value,
			       sizeof(value));
}

static void record(uint32_t offset, uint64_t value)
{
	if (history.count == history.capacity) {
		history.capacity = 2 * history.capacity + 64;
		history.entries =
			reallocarray(history.entries, history.capacity, sizeof(*history.entries));
		if (!history.entries)
			machine_die("out of memory");
	}
	history.entries[history.count++] = (struct standin_doorbell){ offset, value };
}

/* The signal is synchronous, from code that holds no lock of libc's, so anything may be called. */
bool doorbell_handle_fault(void *address, ucontext_t *thread)
{
	uint32_t offset = (uintptr_t)address % page_size();
	const struct context *owner;
	uint64_t value;
	bool handled;

	if (!is_doorbell_page(address))
		return false;
	machine_enter();
	owner = owners[index_of(address)];
	handled = owner && skip_store(thread, &value);
	if (handled) {
		if (history.on)
			record(offset, value);
		ring(owner, offset, value);
	}
	machine_leave();
	return handled;
}

void doorbell_restart_log(bool on)
{
	history.on = on;
	history.taken = history.count = 0;
}

void standin_log_doorbells(bool on)
{
	machine_enter();
	doorbell_restart_log(on);
	machine_leave();
}

size_t standin_take_doorbells(struct standin_doorbell *doorbells, size_t max)
{
	size_t count = 0;

	machine_enter();
	while (count < max && history.taken < history.count)
		doorbells[count++] = history.entries[history.taken++];
	if (history.taken == history.count)
		doorbell_restart_log(history.on);
	machine_leave();
	return count;
}

void standin_trap_doorbells(struct ibv_context *verbs, bool trapped)
{
	struct context *context;

	machine_enter();
	context = context_of(verbs);
	for (size_t i = 0; i < pages_ever_used; i++)
		if (owners[i] == context)
			set_trapped(i, trapped);
	context->is_untrapped = !trapped;
	machine_leave();
}

void standin_hand_over(struct ibv_context *verbs)
{
	static const uint32_t offsets[] = { STANDIN_DOORBELL_RQ, STANDIN_DOORBELL_SQ,
					    STANDIN_DOORBELL_PSN, STANDIN_DOORBELL_CQ };
	const struct context *context;

	machine_enter();
	context = context_of(verbs);
	for (size_t i = 0; i < pages_ever_used && context->is_untrapped; i++) {
		for (size_t j = 0; j < COUNT_OF(offsets) && owners[i] == context; j++) {
			uint64_t value =
				atomic_exchange((_Atomic uint64_t *)(page_at(i) + offsets[j]), 0);

			if (value)
				ring(context, offsets[j], value);
		}
	}
	machine_leave();
}

void standin_ring(struct ibv_context *verbs, uint32_t offset, uint64_t value)
{
	machine_enter();
	ring(context_of(verbs), offset, value);
	machine_leave();
}
