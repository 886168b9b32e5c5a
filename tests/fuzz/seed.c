/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "seed.h"

#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

void save_seed(const void *data, size_t bytes)
{
	const char *folder = getenv("MANA_SEEDS");
	char path[PATH_MAX];

	if (!folder)
		return;
	snprintf(path, sizeof(path), "%s/%08lx", folder, crc32_z(0, data, bytes));

	FILE *file = fopen(path, "wb");

	if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file))
		err(EXIT_FAILURE, "%s", path);
}
