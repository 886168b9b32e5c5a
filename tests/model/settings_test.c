/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include <errno.h>
#include <stdio.h>

#include "driver.h"

static void every_row_describes_itself_and_takes_each_of_its_values(void **state)
{
	struct model_settings settings;
	char text[200], error[200];

	model_settings_init(&settings);
	for (size_t i = 0; model_setting(i); i++) {
		const struct model_setting *row = model_setting(i);

		assert_int_equal(model_setting_index(row->name), i);
		assert_int_equal(row->help[strlen(row->help) - 1], '.');
		assert_true(row->choices || row->kind == MODEL_LIMIT);
		for (size_t value = 0; row->choices && row->choices[value]; value++) {
			snprintf(text, sizeof(text), "%s=%s", row->name, row->choices[value]);
			assert_true(model_settings_parse(&settings, text, error, sizeof(error)));
			assert_int_equal(settings.values[i], value);
		}
		if (row->choices)
			continue;
		snprintf(text, sizeof(text), "%s=%u,%s=%u", row->name, row->min, row->name,
			 row->max);
		assert_true(model_settings_parse(&settings, text, error, sizeof(error)));
		assert_int_equal(settings.values[i], row->max);
	}
}

static void a_wrong_setting_is_explained_and_changes_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "rdma=no,colour=red", "there is no setting 'colour'" },
		{ "rdm=no", "there is no setting 'rdm'" },
		{ "rdma,max-pds=1", "'rdma' is not NAME=VALUE" },
		{ "rdma=n", "rdma takes no|yes, not 'n'" },
		{ "max-mtu=1499", "max-mtu takes 1500..9198, not '1499'" },
		{ "max-mtu=-1", "max-mtu takes 1500..9198, not '-1'" },
		{ "vport-offset=", "vport-offset takes 0..4088, not ''" },
		{ "max-mtu=18446744073709553616",
		  "max-mtu takes 1500..9198, not '18446744073709553616'" },
	};
	struct model_settings settings, defaults;
	char error[200];

	model_settings_init(&defaults);
	settings = defaults;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_false(model_settings_parse(&settings, cases[i][0], error, sizeof(error)));
		assert_string_equal(error, cases[i][1]);
		assert_memory_equal(&settings, &defaults, sizeof(settings));
	}
}

static void an_adapter_needs_a_whole_host(void **state)
{
	assert_null(model_create(&(struct model_config){ .ports = 1 }));
	assert_int_equal(errno, EINVAL);
}

static void every_counter_has_a_name_of_its_own(void **state)
{
	struct host *host = *state;
	uint64_t value;

	for (size_t i = 0; model_counter_name(i); i++)
		for (size_t j = 0; j < i; j++)
			assert_string_not_equal(model_counter_name(i), model_counter_name(j));
	create_pd(host, 0);
	assert_int_equal(counter(host, "commands"), 1);
	assert_false(model_counter_by_name(host->model, "command", &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_row_describes_itself_and_takes_each_of_its_values),
		cmocka_unit_test(a_wrong_setting_is_explained_and_changes_nothing),
		cmocka_unit_test(an_adapter_needs_a_whole_host),
		HOST_TEST(every_counter_has_a_name_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
