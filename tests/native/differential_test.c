// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The same random programs, sloppy ones included, run on stock 65.0 and on our provider, each in a
 * process of its own. As far as a program moves the right bytes on stock, it must do so on ours.
 *
 * PROGRAMS_PER_QUIRK in the environment makes the run longer.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "sloppy/program.h"

#define MOST_TRIES 100

#define AS_NAME(name) #name,
static const char *const quirk_names[] = { TOLERATED_QUIRKS(AS_NAME) DELIBERATE_QUIRKS(AS_NAME) };

static unsigned int programs_per_quirk = 6;

struct comparison {
	uint64_t seed, quirks;
	struct outcome stock, ours;
	int our_status;
};

static int run_on(const char *provider, const struct comparison *comparison, bool refereed,
		  struct outcome *outcome)
{
	struct program program = { .provider = provider,
				   .seed = comparison->seed,
				   .quirks = comparison->quirks,
				   .refereed = refereed };
	int status;

	program.outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(program.outcome, MAP_FAILED);
	status = run_child(run_program, &program);
	*outcome = *program.outcome;
	munmap(program.outcome, sizeof(*outcome));
	return status;
}

/* The referee watches ours only if the program is one that can work. */
static struct comparison compare(uint64_t seed, uint64_t quirks)
{
	struct comparison comparison = { .seed = seed, .quirks = quirks };

	run_on(STOCK_PROVIDER, &comparison, false, &comparison.stock);
	comparison.our_status =
		run_on(OUR_PROVIDER, &comparison, comparison.stock.finished, &comparison.ours);
	return comparison;
}

static bool ours_is_worse(const struct comparison *comparison)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct round stock = comparison->stock.rounds[i], ours = comparison->ours.rounds[i];

		if (ours.receives < stock.receives || ours.sends < stock.sends)
			return true;
	}
	return comparison->our_status || (comparison->stock.finished && !comparison->ours.finished);
}

/* Drops each quirk that has no part in the difference, and prints what remains. */
static void report(struct comparison comparison)
{
	for (enum quirk quirk = 0; quirk < QUIRKS; quirk++) {
		struct comparison without;

		if (!(comparison.quirks & QUIRK_BIT(quirk)))
			continue;
		without = compare(comparison.seed, comparison.quirks & ~QUIRK_BIT(quirk));
		if (ours_is_worse(&without))
			comparison = without;
	}
	print_error("Program %" PRIu64 ":", comparison.seed);
	for (enum quirk quirk = 0; quirk < QUIRKS; quirk++)
		if (comparison.quirks & QUIRK_BIT(quirk))
			print_error(" %s", quirk_names[quirk]);
	print_error("; ours ended at \"%s\" with error %d and status %#x; receives/sends:",
		    comparison.ours.last_step, comparison.ours.error, comparison.our_status);
	for (int i = 0; i < ROUNDS; i++)
		print_error(" %u/%u (stock %u/%u)", comparison.ours.rounds[i].receives,
			    comparison.ours.rounds[i].sends, comparison.stock.rounds[i].receives,
			    comparison.stock.rounds[i].sends);
	print_error("\n");
}

static uint64_t seed_of(enum quirk quirk, unsigned int number)
{
	return (uint64_t)number * 100 + quirk;
}

/* Half of the programs have only the one. */
static uint64_t quirks_beside(enum quirk quirk, unsigned int number)
{
	uint64_t seed = ~seed_of(quirk, number), quirks = QUIRK_BIT(quirk);

	for (uint32_t more = number % 2 * (1 + random_below(&seed, 5)); more; more--)
		quirks |= QUIRK_BIT(random_below(&seed, FIRST_DELIBERATE));
	return quirks;
}

static void what_moves_the_right_bytes_on_stock_does_so_on_ours(void **state)
{
	unsigned int worse = 0, unproven = 0, finished = 0;

	for (enum quirk quirk = 0; quirk < FIRST_DELIBERATE; quirk++) {
		bool proven = false;

		for (unsigned int i = 0; i < programs_per_quirk; i++) {
			struct comparison comparison =
				compare(seed_of(quirk, i), quirks_beside(quirk, i));

			finished += comparison.stock.finished;
			proven |=
				comparison.stock.finished && comparison.quirks == QUIRK_BIT(quirk);
			if (ours_is_worse(&comparison)) {
				report(comparison);
				worse++;
			}
		}
		if (!proven) {
			print_error("Stock finished no program that %s\n", quirk_names[quirk]);
			unproven++;
		}
	}
	print_message("Stock finished %u of %u programs.\n", finished,
		      FIRST_DELIBERATE * programs_per_quirk);
	assert_int_equal(worse, 0);
	assert_int_equal(unproven, 0);
}

/* So the manual's table has no stale row, and the comparison is shown to notice a difference. */
static void each_deliberate_difference_is_real_and_is_no_crash(void **state)
{
	for (enum quirk quirk = FIRST_DELIBERATE; quirk < QUIRKS; quirk++) {
		bool differs = false;

		/* Some differences show only on one kernel, or with one shape of QP. */
		for (unsigned int i = 0; i < MOST_TRIES && !differs; i++) {
			struct comparison comparison = compare(seed_of(quirk, i), QUIRK_BIT(quirk));

			assert_int_equal(comparison.our_status, 0);
			differs = ours_is_worse(&comparison);
		}
		if (!differs)
			fail_msg("no program that %s does worse on ours", quirk_names[quirk]);
	}
}

int main(int argc, char **argv)
{
	const char *asked = getenv("PROGRAMS_PER_QUIRK");
	const struct CMUnitTest tests[] = {
		TEST(what_moves_the_right_bytes_on_stock_does_so_on_ours),
		TEST(each_deliberate_difference_is_real_and_is_no_crash),
	};

	if (asked)
		programs_per_quirk = strtoul(asked, NULL, 10);
	return RUN(tests, argv);
}
