/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Compiler hints, and the atomic accesses that posters and pollers exchange indices with. */
#ifndef MANA_HW_FASTPATH_H
#define MANA_HW_FASTPATH_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <util/compiler.h>

#define MANA_INLINE static inline __attribute__((always_inline))
#define MANA_OUTLINE __attribute__((noinline))
#define MANA_COLD __attribute__((cold, noinline))
#define MANA_CACHE_LINE 64

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)

/* It never faults, so the address may be past the end of something, or made from NULL. */
MANA_INLINE void mana_prefetch(uintptr_t address)
{
	__builtin_prefetch((const void *)address);
}

/* Orders two counters that wrap at 2^32, and are less than 2^31 apart. */
static inline bool is_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

#endif
