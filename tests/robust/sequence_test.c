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
#define MOST_LINKS 6
/* A crowd takes fewer actions, and more of them are taken by all its QPs at once. */
#define MOST_LINKS_OF_A_CROWD 250
#define DEEPEST_QUEUE_OF_A_CROWD 4
#define DEPTH_FOR_UNSIGNALED_SENDS 8
#define ACTIONS_PER_CROWD 200
#define CROWD_FACTOR 8
#define SEEDS_PER_SRQ_EPISODE 4
#define SMALLEST_SRQ 3
#define MOST_SPARE_SRQ_REQUESTS 200
/* Of processor time, many times what one needs: SIGPROF ends an endless loop. */
#define SECONDS_PER_EPISODE 20

static uint64_t first_seed, episodes, actions_taken;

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

static void poll_one_cq_alone(struct world *world)
{
	poll_alone(world, any_cq(world));
}

static void empty_a_cq(struct world *world)
{
	poll_until_short(world, any_cq(world));
}

static void query_a_qp(struct world *world)
{
	check_query(world, any_end(world));
}

static void resize_a_cq(struct world *world)
{
	resize_randomly(world, any_cq(world));
}

static void send_from_every_qp(struct world *world)
{
	for (unsigned int number = 0; number < count_ends(world); number++) {
		struct end *end = end_at(world, number);

		if (world->options.sizing != CQS_SMALL)
			post_some_receives(world, end->peer);
		post_some_sends(world, end, FLAWLESS);
		standin_step();
	}
}

/* By modifies, by flawed requests, or by both. */
static void fail_most_qps(struct world *world)
{
	uint32_t modifies_in_two = below(world, 3);

	for (unsigned int number = 0; number < count_ends(world); number++) {
		if (one_in(world, 8))
			continue;
		if (below(world, 2) < modifies_in_two)
			force_error(end_at(world, number));
		else
			post_some_sends(world, end_at(world, number), FLAW_FAILS);
		standin_step();
	}
}

static void fill_and_drain_every_cq(struct world *world)
{
	send_from_every_qp(world);
	send_from_every_qp(world);
	if (world->options.sizing != CQS_SMALL)
		fail_most_qps(world);
	finish_requests(world);
}

static void mend_every_link(struct world *world)
{
	for (unsigned int i = 0; i < world->options.links; i++)
		if (world->links[i].disturbances)
			reconnect(world, &world->links[i], one_in(world, 3), IBV_QPS_RTS);
}

enum action_trait {
	OPTIONAL = 1 << 0,  /* some faults show only when another action stays away for long */
	FILLS_CQS = 1 << 1, /* with receives or flushes, for which a small CQ has no room */
	RESIZES = 1 << 2,
	BY_ALL = 1 << 3,
};

static const struct action {
	void (*take)(struct world *world);
	uint32_t weight;
	unsigned int traits;
} actions[] = {
	{ send_well, 200, 0 },
	{ receive, 120, FILLS_CQS },
	{ poll_a_cq, 250, 0 },
	{ run_the_device, 120, 0 },
	{ mend_a_link, 15, 0 },
	{ send_in_vain, 20, OPTIONAL },
	{ send_badly, 8, OPTIONAL | FILLS_CQS },
	{ arm_a_cq, 80, OPTIONAL },
	{ sleep_on_a_cq, 40, OPTIONAL },
	{ read_fatal_events, 20, OPTIONAL },
	{ fail_a_qp, 4, OPTIONAL | FILLS_CQS },
	{ reset_a_qp, 2, OPTIONAL | FILLS_CQS },
	{ reconnect_a_link, 6, OPTIONAL },
	{ have_the_kernel_refuse, 4, OPTIONAL },
	{ finish_requests, 2, OPTIONAL },
	{ poll_one_cq_alone, 10, OPTIONAL },
	{ empty_a_cq, 10, OPTIONAL },
	{ query_a_qp, 20, OPTIONAL },
	{ resize_a_cq, 10, OPTIONAL | RESIZES },
	{ send_from_every_qp, 3, BY_ALL },
	{ fail_most_qps, 1, OPTIONAL | FILLS_CQS | BY_ALL },
	{ mend_every_link, 1, BY_ALL },
};

static bool is_crowd(const struct world *world)
{
	return world->options.links > MOST_LINKS;
}

static uint32_t choose_weight(struct world *world, const struct action *action)
{
	enum cq_sizing sizing = world->options.sizing;
	uint32_t factor = (action->traits & BY_ALL) && is_crowd(world) ? CROWD_FACTOR : 1;

	if (((action->traits & FILLS_CQS) && sizing == CQS_SMALL) ||
	    ((action->traits & RESIZES) && sizing != CQS_RESIZED) ||
	    ((action->traits & OPTIONAL) && one_in(world, 3)))
		return 0;
	return factor * action->weight << below(world, 3);
}

static void choose_machine(uint64_t *seed)
{
	static const char *const kernels[] = { "6.12", "6.17", "7.3", "7.3-ud", "7.3-ud" };
	const struct model_setting *setting;

	set("kernel", kernels[random_below(seed, COUNT_OF(kernels))]);
	for (size_t i = 0; (setting = model_setting(i)); i++) {
		uint32_t count = 0, choice;

		if (setting->kind != MODEL_SWITCH ||
		    kinds_of_switch(setting->name) & UD_ABILITY_SWITCHES || random_below(seed, 2))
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

static struct world_options choose_few(uint64_t *seed)
{
	struct world_options options = { .links = 1 + random_below(seed, MOST_LINKS) };

	options.cqs_per_adapter = 1 + random_below(seed, MAX_CQS_PER_ADAPTER);
	options.depth = MAX_DEPTH >> random_below(seed, 6);
	options.sizing = random_below(seed, 2) ? CQS_EXACT : CQS_RESIZED;
	if (!random_below(seed, 8))
		options.sizing = CQS_SMALL;
	return options;
}

/* Shaped so that the CQEs which give no completion are many beside those which do. */
static struct world_options choose_crowd(uint64_t *seed)
{
	struct world_options options = { .sizing = random_below(seed, CQS_SMALL + 1) };

	options.links = MOST_LINKS_OF_A_CROWD - random_below(seed, MOST_LINKS_OF_A_CROWD * 3 / 4);
	if (options.sizing == CQS_SMALL) {
		options.cqs_per_adapter = 1;
		options.depth = DEPTH_FOR_UNSIGNALED_SENDS;
	} else {
		options.cq_for_each_direction = random_below(seed, 4);
		options.cqs_per_adapter = 1 + options.cq_for_each_direction;
		options.depth = DEEPEST_QUEUE_OF_A_CROWD >> random_below(seed, 3);
	}
	return options;
}

static struct world *choose_world(uint64_t *seed, bool with_srqs)
{
	static const char *const sizings[] = {
		[CQS_EXACT] = "exact",
		[CQS_RESIZED] = "resized",
		[CQS_SMALL] = "small",
	};
	struct world_options options =
		random_below(seed, 6) ? choose_few(seed) : choose_crowd(seed);

	/* A small CQ has no room for receives, and one with an SRQ's QPs may refuse to grow. */
	if (with_srqs && options.sizing != CQS_SMALL) {
		uint32_t spare = random_below(seed, 2) ? 4 : MOST_SPARE_SRQ_REQUESTS;

		options.sizing = CQS_EXACT;
		options.srq_depth = SMALLEST_SRQ + random_below(seed, 4 * options.links + spare);
	}
	print_message("  %u QPs, with %s CQs and SRQs of %u\n", 2 * options.links,
		      sizings[options.sizing], options.srq_depth);
	options.lossy = !random_below(seed, 6);
	if (options.lossy)
		set("loss", "1");
	return create_world(*seed, options);
}

static uint64_t run_episode(uint64_t seed)
{
	uint32_t bounds[COUNT_OF(actions)], total = 0;
	bool with_srqs = seed % SEEDS_PER_SRQ_EPISODE == 0;
	struct world *world;

	/* Printed first, since a crash or a hang leaves no chance to. */
	print_message("Seed %" PRIu64 ":", seed);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = SECONDS_PER_EPISODE }, NULL);
	seed *= 0x9e3779b97f4a7c15u;
	choose_machine(&seed);
	world = choose_world(&seed, with_srqs);
	for (size_t i = 0; i < COUNT_OF(actions); i++) {
		total += choose_weight(world, &actions[i]);
		bounds[i] = total;
	}

	/* Random polls would keep the CQs of a crowd from ever being full. */
	if (is_crowd(world) && !one_in(world, 4))
		fill_and_drain_every_cq(world);
	for (int left = is_crowd(world) ? ACTIONS_PER_CROWD : ACTIONS_PER_EPISODE; left; left--) {
		uint32_t draw = below(world, total);
		size_t i = 0;

		while (draw >= bounds[i])
			i++;
		actions[i].take(world);
		actions_taken++;
	}
	finish_requests(world);
	if (world->options.srq_depth)
		check_no_shared_request_is_lost(world);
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
	print_message("%" PRIu64 " actions gave %" PRIu64 " completions.\n", actions_taken,
		      completions);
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
