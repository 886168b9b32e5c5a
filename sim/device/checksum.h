/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The Internet checksum of RFC 1071. */
#ifndef DEVICE_CHECKSUM_H
#define DEVICE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* Adds big-endian words to a running sum. Only the last piece may be of odd length. */
uint32_t checksum_add(uint32_t sum, const uint8_t *data, size_t bytes);
/* The value to store with put_be16(); 0 when the data held a right checksum already. */
uint16_t checksum_finish(uint32_t sum);

#endif
