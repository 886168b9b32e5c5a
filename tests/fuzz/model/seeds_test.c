/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A fuzzer whose inputs all die at the first check would pass without testing anything. */
#include <glob.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "device/rnic/roce.h"
#include "mutate.h"

static bool is_intact_roce(const uint8_t *body, size_t bytes, struct roce_packet *packet)
{
	struct roce_path path;

	return roce_parse(body + 1, bytes - 1, &path, packet) == ROCE_INTACT;
}

/* Returns a bit for each operation that the seed's frames hold. */
static unsigned int check_frames(const char *path)
{
	static uint8_t trace[1 << 16];
	FILE *file = fopen(path, "rb");
	unsigned int operations = 0;
	struct roce_packet packet;
	struct record record;

	assert_non_null(file);

	size_t bytes = fread(trace, 1, sizeof(trace), file);

	fclose(file);
	for (size_t offset = 0; trace_next(trace, bytes, &offset, &record);) {
		uint8_t *body = trace + offset - record.bytes;

		if (record.kind != RECORD_FRAME || !is_intact_roce(body, record.bytes, &packet))
			continue;
		operations |= 1u << packet.operation;
		body[record.bytes - 5] ^= 1;
		assert_false(is_intact_roce(body, record.bytes, &packet));
		focus.repair(body, record.bytes);
		assert_true(is_intact_roce(body, record.bytes, &packet));
	}
	return operations;
}

static void the_seeds_hold_every_roce_operation_and_survive_a_change(void **state)
{
	char pattern[PATH_MAX];
	unsigned int operations = 0;
	glob_t seeds;

	snprintf(pattern, sizeof(pattern), "%s/*", (const char *)*state);
	assert_int_equal(glob(pattern, 0, NULL, &seeds), 0);
	for (size_t i = 0; i < seeds.gl_pathc; i++)
		operations |= check_frames(seeds.gl_pathv[i]);
	globfree(&seeds);
	for (unsigned int operation = 0; operation < ROCE_UNSUPPORTED; operation++)
		assert_true(bit(operations, operation));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(the_seeds_hold_every_roce_operation_and_survive_a_change,
					  argv[1]),
	};

	return argc == 2 ? cmocka_run_group_tests(tests, NULL, NULL) : 2;
}
