// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Preloaded under qemu-user with large pages. QEMU 7 maps the dynamic loader's data in 4 KiB
 * steps, but the loader allocates up to the end of its last page, as a kernel would allow.
 */
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((constructor)) static void map_the_loaders_last_page(void)
{
	size_t page = getpagesize();

	if (mprotect((void *)((uintptr_t)&_r_debug & -page), page, PROT_READ | PROT_WRITE))
		abort();
}
