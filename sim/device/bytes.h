/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Unaligned access to the device's little-endian and the wire's big-endian fields. */
#ifndef DEVICE_BYTES_H
#define DEVICE_BYTES_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define DEFINE_ACCESSORS(order, width)                                            \
	static inline uint##width##_t get_##order##width(const uint8_t *from)     \
	{                                                                         \
		uint##width##_t value;                                            \
                                                                                  \
		memcpy(&value, from, sizeof(value));                              \
		return order##width##toh(value);                                  \
	}                                                                         \
	static inline void put_##order##width(uint8_t *to, uint##width##_t value) \
	{                                                                         \
		value = hto##order##width(value);                                 \
		memcpy(to, &value, sizeof(value));                                \
	}

/* get_le16(from), put_le16(to, value), and so on. */
DEFINE_ACCESSORS(le, 16)
DEFINE_ACCESSORS(le, 32)
DEFINE_ACCESSORS(le, 64)
DEFINE_ACCESSORS(be, 16)
DEFINE_ACCESSORS(be, 32)
DEFINE_ACCESSORS(be, 64)

static inline uint32_t bits(uint64_t word, unsigned int high, unsigned int low)
{
	return (word >> low) & ((2ull << (high - low)) - 1);
}

static inline bool bit(uint64_t word, unsigned int position)
{
	return (word >> position) & 1;
}

static inline bool is_power_of_two(uint64_t value)
{
	return value && !(value & (value - 1));
}

#endif
