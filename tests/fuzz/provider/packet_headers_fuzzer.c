// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fuzzes the provider's parser of packet headers. */
#include "forgery/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
	check_packet_parser(data, bytes);
	return 0;
}
