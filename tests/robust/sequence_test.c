// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Random sequences of verbs against the reference. A seed fixes all of an episode: the kernel, the
 * model's switches, the objects, how often each action is taken, and the actions.
 *
 * Usage: robust-sequence FIRST_SEED EPISODES
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/time.h>

#include "device/settings.h"
#include "reference/world.h"

#define ACTIONS_PER_EPISODE 2500
/* Of processor time, hundreds of times what one needs: SIGPROF ends an endless loop. */
#define SECONDS_PER_EPISODE 20

static uint64_t first_seed, episodes;

static void send_well(struct world *world)
{
	post_some_sends(world, any_end(world), FLAWLESS);
}

static void send_in_vain(struct world *world)
{
	struct end *end = any_end(world);

	post_some_sends(world, end, one_in(world, 2) ? FLAW_REFUSED : FLAW_ABORTED);
}

static void send_badly(struct world *world)
{
	post_some_sends(world, any_end(world), FLAW_FAILS);
}

static void receive(struct world *world)
{
	post_some_receives(world, any_end(world));
}

static void poll_a_cq(struct world *world)
{
	poll_some(world, any_cq(world));
}

static void arm_a_cq(struct world *world)
{
	arm_cq(world, any_cq(world));
}

static void sleep_on_a_cq(struct world *world)
{
	check_sleeper(world, any_cq(world));
}

static void run_the_device(struct world *world)
{
	standin_advance(one_in(world, 2) ? 0 : MICROSECONDS(below(world, 20)));
}

static void fail_a_qp(struct world *world)
{
	force_error(any_end(world));
}

static void reset_a_qp(struct world *world)
{
	reset_end(any_end(world));
}

static void reconnect_a_link(struct world *world)
{
	struct link *link = any_end(world)->link;
	enum ibv_qp_state state = one_in(world, 8) ? IBV_QPS_INIT + below(world, 2) : IBV_QPS_RTS;

	reconnect(world, link, one_in(world, 3), state);
}

static void mend_a_link(struct world *world)
{
	struct link *link = any_end(world)->link;

	if (link->disturbances)
		reconnect(world, link, one_in(world, 3), IBV_QPS_RTS);
}

static void have_the_kernel_refuse(struct world *world)
{
	struct end *end = any_end(world);

	standin_fail_command(1, ENOSR);
	if (one_in(world, 2))
		assert_int_equal(try_destroy(end->endpoint.qp), ENOSR);
	else
		assert_int_equal(try_move_to_state(&end->endpoint, IBV_QPS_RESET), ENOSR);
}

static const struct action {
	void (*take)(struct world *world);
	uint32_t weight;
	bool optional; /* some faults show only when another action stays away for long */
} actions[] = {
	{ send_well, 200, false },     { receive, 120, false },
	{ poll_a_cq, 250, false },     { run_the_device, 120, false },
	{ mend_a_link, 15, false },    { send_in_vain, 20, true },
	{ send_badly, 8, true },       { arm_a_cq, 80, true },
	{ sleep_on_a_cq, 40, true },   { read_fatal_events, 20, true },
	{ fail_a_qp, 4, true },	       { reset_a_qp, 2, true },
	{ reconnect_a_link, 6, true }, { have_the_kernel_refuse, 4, true },
	{ finish_requests, 2, true },
};

static void choose_machine(uint64_t *seed)
{
	const struct model_setting *setting;

	if (!random_below(seed, 4))
		set("kernel", "6.12");
	for (size_t i = 0; (setting = model_setting(i)); i++) {
		uint32_t count = 0, choice;

		if (setting->kind != MODEL_SWITCH || random_below(seed, 2))
			continue;
		while (setting->choices[count])
			count++;
		choice = random_below(seed, count);
		if (choice == setting->initial)
			continue;
		print_message(" %s=%s", setting->name, setting->choices[choice]);
		set(setting->name, setting->choices[choice]);
	}
	print_message(" on Linux %s\n", standin_get("kernel"));
	standin_hold(true);
	/* The flaws of requests are the application's. */
	standin_tolerate("memory-key");
}

static struct world *choose_world(uint64_t *seed)
{
	struct world_options options = { 0 };

	options.links = 1 + random_below(seed, MAX_LINKS);
	options.cqs_per_adapter = 1 + random_below(seed, MAX_CQS_PER_ADAPTER);
	options.depth = 1 + random_below(seed, random_below(seed, 2) ? 8 : MAX_DEPTH);
	options.lossy = !random_below(seed, 6);
	if (options.lossy)
		set("loss", "1");
	return create_world(*seed, options);
}

static uint64_t run_episode(uint64_t seed)
{
	uint32_t bounds[COUNT_OF(actions)], total = 0;
	struct world *world;

	/* Printed first, since a crash or a hang leaves no chance to. */
	print_message("Seed %" PRIu64 ":", seed);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = SECONDS_PER_EPISODE }, NULL);
	seed *= 0x9e3779b97f4a7c15u;
	choose_machine(&seed);
	world = choose_world(&seed);
	for (size_t i = 0; i < COUNT_OF(actions); i++) {
		if (!actions[i].optional || !one_in(world, 3))
			total += actions[i].weight << below(world, 3);
		bounds[i] = total;
	}

	for (unsigned int taken = 0; taken < ACTIONS_PER_EPISODE; taken++) {
		uint32_t draw = below(world, total);
		size_t i = 0;

		while (draw >= bounds[i])
			i++;
		actions[i].take(world);
	}
	finish_requests(world);
	return world->completions;
}

static void every_accepted_request_completes_once_in_order_and_truthfully(void **state)
{
	uint64_t completions = 0;

	for (uint64_t seed = first_seed; seed < first_seed + episodes; seed++) {
		completions += run_episode(seed);
		check_machine(state);
		set_up_machine(state);
	}
	print_message("%" PRIu64 " actions gave %" PRIu64 " completions.\n",
		      episodes * ACTIONS_PER_EPISODE, completions);
	assert_int_not_equal(completions, 0);
}

static bool parse_count(const char *text, uint64_t *count)
{
	char *rest;

	*count = strtoull(text, &rest, 10);
	return rest != text && !*rest;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(every_accepted_request_completes_once_in_order_and_truthfully),
	};

	if (argc != 3 || !parse_count(argv[1], &first_seed) || !parse_count(argv[2], &episodes)) {
		fprintf(stderr, "Usage: %s FIRST_SEED EPISODES\n", argv[0]);
		return 2;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
