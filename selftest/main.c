// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * mana-selftest. This process never opens a device: each step does so in a child, and a hang or a
 * crash costs only that step.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "report.h"
#include "suite/suite.h"

struct step {
	char name[128];
	const struct test_case *test_case; /* one of these two */
	const struct probe *probe;
};

/* Written by the steps that come before the first case. */
struct findings {
	struct identity identity;
	struct traits traits;
	bool is_mana;
	bool is_libmana;
};

static struct options options;
static struct findings *findings;

static struct outcome isolate(void (*body)(const void *), const void *argument)
{
	return run_isolated(body, argument, options.timeout_s);
}

static bool uses_peer(void)
{
	return options.peer.host && !options.listen;
}

static bool probes_ethernet(void)
{
	return options.ethernet.probed.device;
}

static void open_both_ends(void)
{
	open_adapter(&options.adapter);
	if (uses_peer())
		connect_to_peer(&options.peer);
}

static void identify(const void *unused)
{
	if (probes_ethernet())
		open_ethernet_ports(&options.ethernet);
	else
		open_both_ends();
	snprintf(findings->identity.name, sizeof(findings->identity.name), "%s",
		 ibv_get_device_name(adapter.context->device));
	findings->identity.adapter = adapter;
	findings->is_mana = adapter_is_mana();
	findings->is_libmana = provider_is_libmana();
}

static void exchange_first_messages(const void *unused)
{
	open_both_ends();
	settle();
}

static void find_error_cqe_trait(const void *unused)
{
	open_both_ends();
	findings->traits.no_error_cqes = lacks_error_cqes();
}

static void find_late_arm_trait(const void *unused)
{
	open_both_ends();
	findings->traits.no_late_arm = !honours_backward_arm();
}

static void find_second_arm_trait(const void *unused)
{
	open_both_ends();
	findings->traits.no_second_psn_arm = !honours_second_psn_arm();
}

static void reach_peer(const void *unused)
{
	connect_to_peer(&options.peer);
}

static void end_peers_run(const void *unused)
{
	dismiss_peer(&options.peer);
}

static void run_case(const void *argument)
{
	const struct test_case *test_case = argument;

	open_both_ends();
	variant_features = test_case->features;
	test_case->run();
}

static void run_probe(const void *argument)
{
	const struct probe *probe = argument;

	if (!findings->is_libmana)
		skip("probes need a MANA with libmana as its provider");
	if (!probe->is_ethernet)
		open_both_ends();
	else if (probes_ethernet())
		open_ethernet_ports(&options.ethernet);
	else
		skip("Ethernet probes need an idle port: see --ethernet");
	probe->run();
}

static bool matches(const char *pattern, const struct step *step)
{
	return !fnmatch(pattern, step->name, 0);
}

static bool is_selected(const struct step *step)
{
	for (char **pattern = options.patterns; *pattern; pattern++)
		if (matches(*pattern, step))
			return true;
	return !*options.patterns;
}

/* Stops at the first step for which visit() returns true, and says whether there was one. */
static bool find_step(bool (*visit)(const struct step *, const char *), const char *argument)
{
	for (const struct topic *topic = topics; topic->name && !probes_ethernet(); topic++)
		for (const struct test_case *each = topic->cases; each->name; each++) {
			struct step step = { .test_case = each };

			snprintf(step.name, sizeof(step.name), "%s/%s", topic->name, each->name);
			if (is_selected(&step) && visit(&step, argument))
				return true;
		}
	for (const struct probe *each = probes; each->name; each++) {
		struct step step = { .probe = each };

		if (probes_ethernet() && !each->is_ethernet)
			continue;
		snprintf(step.name, sizeof(step.name), "probe/%s", each->name);
		if (is_selected(&step) && visit(&step, argument))
			return true;
	}
	return false;
}

static bool is_named_by(const struct step *step, const char *pattern)
{
	return matches(pattern, step);
}

static bool print_name(const struct step *step, const char *unused)
{
	puts(step->name);
	return false;
}

/* A step that all later ones rest on. */
static bool prepare(const char *name, void (*body)(const void *))
{
	struct outcome outcome = isolate(body, NULL);

	if (outcome.verdict == VERDICT_FAIL)
		report_case(name, &outcome);
	return outcome.verdict != VERDICT_FAIL;
}

/* True if the run cannot go on. */
static bool run_step(const struct step *step, const char *unused)
{
	struct outcome outcome;

	if (!step->test_case) {
		outcome = isolate(run_probe, step->probe);
		report_probe(step->name, &outcome);
	} else {
		outcome = isolate(run_case, step->test_case);
		report_case(step->name, &outcome);
	}
	return outcome.verdict == VERDICT_FAIL && uses_peer() && !prepare("peer", reach_peer);
}

static bool prepare_rdma(void)
{
	if (!prepare("first message", exchange_first_messages)) {
		puts(uses_peer() ? "No step can run. Do the two ports reach each other?"
				 : "No step can run. If loopback does not work here, use --peer.");
		return false;
	}
	if (findings->is_mana)
		prepare("looking for error CQEs", find_error_cqe_trait);
	if (findings->is_libmana) {
		prepare("trying a late arm", find_late_arm_trait);
		prepare("trying a second PSN arm", find_second_arm_trait);
	}
	traits = findings->traits;
	return true;
}

static const char *far_end(void)
{
	if (probes_ethernet())
		return options.ethernet.sender.device ? options.ethernet.sender.device : "none";
	return uses_peer() ? "a peer" : "loopback";
}

int main(int argc, char **argv)
{
	struct outcome outcome;

	setlinebuf(stdout);
	options = parse_options(argc, argv);
	for (char **pattern = options.patterns; *pattern; pattern++)
		if (!find_step(is_named_by, *pattern))
			usage_error("no step matches '%s': --list names them", *pattern);
	if (options.list) {
		find_step(print_name, NULL);
		return EXIT_SUCCESS;
	}

	findings = map_shared(sizeof(*findings));
	outcome = isolate(identify, NULL);
	if (outcome.verdict != VERDICT_PASS) {
		fprintf(stderr, "mana-selftest: %s\n", outcome.text);
		return EXIT_CANNOT_RUN;
	}
	if (options.listen)
		return serve_peer(&options.peer, &options.adapter, options.timeout_s)
			       ? EXIT_SUCCESS
			       : EXIT_CANNOT_RUN;

	report_start(&findings->identity, far_end(), options.verbose);
	if (probes_ethernet() || prepare_rdma())
		find_step(run_step, NULL);
	if (uses_peer())
		isolate(end_peers_run, NULL);
	return report_end() ? EXIT_SUCCESS : EXIT_FAILURE;
}
