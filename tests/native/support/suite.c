// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "suite.h"

#include "device/settings.h"
#include "fixture.h"

static const struct {
	const char *name;
	unsigned int kinds;
} switches[] = {
	{ "new-cq", CQ_SWITCHES },
	{ "repeated-cq-index", CQ_SWITCHES },
	{ "backward-cq-arm", CQ_SWITCHES },
	{ "unrung-cq", CQ_SWITCHES },
	{ "small-vport-field", ETHERNET_SWITCHES },
	{ "receive-coalescing", ETHERNET_SWITCHES },
	{ "armed-psn", RDMA_SWITCHES },
	{ "second-psn-arm", RDMA_SWITCHES },
	{ "nak-cqes", RDMA_SWITCHES },
	{ "trailer-read", RDMA_SWITCHES },
	{ "receive-credits", RDMA_SWITCHES },
	{ "receive-position", RDMA_SWITCHES },
	{ "receive-type", RDMA_SWITCHES },
	{ "uc-send-position", RDMA_SWITCHES },
	{ "illegal-modify", STATE_SWITCHES },
	{ "error-cqes", STATE_SWITCHES | FAILURE_SWITCHES },
	{ "flush-cqes", STATE_SWITCHES | FAILURE_SWITCHES },
	{ "psn-arm-in-error", STATE_SWITCHES | FAILURE_SWITCHES },
	{ "error-spread", FAILURE_SWITCHES },
	{ "send-error-queue", FAILURE_SWITCHES },
	{ "error-psn", FAILURE_SWITCHES },
	{ "qp-fatal", FAILURE_SWITCHES },
	{ "uc-send-error", FAILURE_SWITCHES },
	{ "uc-bad-request", FAILURE_SWITCHES },
	{ "ud-long-datagram", UD_SWITCHES },
	{ "ud-send-error", UD_SWITCHES },
	{ "ud-user-doorbell", UD_ABILITY_SWITCHES },
	{ "ud-address-key", UD_ABILITY_SWITCHES },
	{ "ud-immediate", UD_ABILITY_SWITCHES },
	{ "ud-sges", UD_ABILITY_SWITCHES },
};

static const char *switch_name, *switch_choice;

void apply_switch(void)
{
	if (switch_name)
		set(switch_name, switch_choice);
}

unsigned int kinds_of_switch(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(switches); i++)
		if (!strcmp(switches[i].name, name))
			return switches[i].kinds;
	print_error("The switch %s has no kind: add it to %s\n", name, __FILE__);
	exit(EXIT_FAILURE);
}

static bool fails_under_a_choice(const struct model_setting *setting,
				 const struct CMUnitTest *tests, size_t count)
{
	bool failed = false;

	for (uint32_t i = 0; setting->choices[i]; i++) {
		if (i == setting->initial)
			continue;
		switch_name = setting->name;
		switch_choice = setting->choices[i];
		print_message("With %s=%s:\n", switch_name, switch_choice);
		if (!_cmocka_run_group_tests(switch_name, tests, count, NULL, NULL))
			continue;
		print_error("Failed with MANASIM_SETTINGS=%s=%s\n", switch_name, switch_choice);
		failed = true;
	}
	return failed;
}

int run_suite(unsigned int kinds, const struct CMUnitTest *tests, size_t count, char **argv)
{
	const struct model_setting *setting;
	bool failed;

	if (argv[1])
		cmocka_set_test_filter(argv[1]);
	failed = _cmocka_run_group_tests("defaults", tests, count, NULL, NULL);
	if (!kinds || getenv("MANASIM_SETTINGS"))
		return failed;

	for (size_t i = 0; (setting = model_setting(i)); i++)
		if (setting->kind == MODEL_SWITCH && kinds_of_switch(setting->name) & kinds)
			failed |= fails_under_a_choice(setting, tests, count);
	return failed;
}
