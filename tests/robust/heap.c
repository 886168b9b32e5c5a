// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct heap_books heap;

static struct code {
	uintptr_t start, bytes;
} provider, libibverbs;

static int note_code(struct dl_phdr_info *library, size_t size, void *unused)
{
	struct code *code = strstr(library->dlpi_name, "/libmana.so")	   ? &provider
			    : strstr(library->dlpi_name, "/libibverbs.so") ? &libibverbs
									   : NULL;

	for (int i = 0; code && i < library->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			*code = (struct code){ library->dlpi_addr + segment->p_vaddr,
					       segment->p_memsz };
	}
	return 0;
}

void watch_heap(void)
{
	dl_iterate_phdr(note_code, NULL);
	if (!provider.bytes || !libibverbs.bytes)
		abort();
}

bool is_provider_code(uintptr_t address)
{
	return address - provider.start < provider.bytes;
}

static bool is_watched(const void *caller)
{
	return is_provider_code((uintptr_t)caller) ||
	       (uintptr_t)caller - libibverbs.start < libibverbs.bytes;
}

static bool refuses(const void *caller, size_t bytes)
{
	if (!is_watched(caller))
		return false;
	if (++heap.calls == heap.failing_call ||
	    (heap.most_bytes && heap.bytes + bytes > heap.most_bytes)) {
		errno = ENOMEM;
		return true;
	}
	heap.bytes += bytes;
	return false;
}

#define CALLER __builtin_return_address(0)
#define NEXT(function)                                      \
	({                                                  \
		static void *next;                          \
                                                            \
		if (!next)                                  \
			next = dlsym(RTLD_NEXT, #function); \
		(typeof(&(function)))next;                  \
	})

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *malloc(size_t bytes)
{
	return refuses(CALLER, bytes) ? NULL : NEXT(malloc)(bytes);
}

void *calloc(size_t count, size_t bytes)
{
	return refuses(CALLER, count * bytes) ? NULL : NEXT(calloc)(count, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
	return refuses(CALLER, bytes) ? ENOMEM : NEXT(posix_memalign)(memory, alignment, bytes);
}

void *mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	void *address;

	if (refuses(CALLER, bytes))
		return MAP_FAILED;
	address = NEXT(mmap)(hint, bytes, protection, flags, fd, offset);
	if (address != MAP_FAILED && is_watched(CALLER))
		heap.mapped_bytes += bytes;
	return address;
}

/* rdma-core is built with 64-bit file offsets, so this is the name that it calls. */
__attribute__((alias("mmap"))) void *mmap64(void *hint, size_t bytes, int protection, int flags,
					    int fd, off_t offset);

int munmap(void *address, size_t bytes)
{
	if (is_watched(CALLER))
		heap.mapped_bytes -= bytes;
	return NEXT(munmap)(address, bytes);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
