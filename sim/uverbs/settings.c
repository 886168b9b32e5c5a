// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

bool is_wire_setting(const char *name)
{
	for (const struct wire_setting *setting = wire_settings; setting->name; setting++)
		if (!strcmp(setting->name, name))
			return true;
	return false;
}

/* "1:name" is a setting of that adapter alone. */
static const char *apply_to_models(const char *name, const char *value)
{
	static char error[256];
	unsigned int first = 0, end = STANDIN_ADAPTERS;
	char assignment[256];

	if (isdigit((unsigned char)name[0]) && name[1] == ':') {
		first = name[0] - '0';
		end = first + 1;
		name += 2;
	}
	if (end > STANDIN_ADAPTERS)
		return "there is no such adapter";
	snprintf(assignment, sizeof(assignment), "%s=%s", name, value);
	for (unsigned int i = first; i < end; i++)
		if (!model_settings_parse(&machine.settings[i], assignment, error, sizeof(error)))
			return error;
	return NULL;
}

const char *apply_setting(const char *name, const char *value)
{
	if (is_wire_setting(name))
		return wire_set(machine.wire, name, value);
	if (is_kernel_setting(name))
		return kernel_set(name, value);
	return apply_to_models(name, value);
}

static void apply_or_die(const char *name, const char *value)
{
	const char *problem = apply_setting(name, value);

	if (problem)
		machine_die("cannot set %s to '%s': %s", name, value, problem);
}

void apply_environment(void)
{
	const char *kernel = getenv("MANASIM_KERNEL");
	const char *settings = getenv("MANASIM_SETTINGS");
	char *words = strdup(settings ? settings : "");
	char *rest = words;

	if (kernel)
		apply_or_die("kernel", kernel);
	while (rest) {
		char *value = strsep(&rest, " ");
		const char *name = strsep(&value, "=");

		if (value)
			apply_or_die(name, value);
		else if (*name)
			machine_die("'%s' in MANASIM_SETTINGS is not name=value", name);
	}
	free(words);
}

const char *standin_get(const char *name)
{
	static __thread char number[16];
	int index = model_setting_index(name);
	const char *value = NULL;

	machine_enter();
	if (is_kernel_setting(name)) {
		value = kernel_get(name);
	} else if (index >= 0 && model_setting(index)->choices) {
		value = model_setting(index)->choices[machine.settings[0].values[index]];
	} else if (index >= 0) {
		snprintf(number, sizeof(number), "%u", machine.settings[0].values[index]);
		value = number;
	}
	machine_leave();
	return value;
}
