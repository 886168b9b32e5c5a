// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/bytes.h"
#include "log.h"

#define MAX_OPTIONS 32

enum option_id {
	OPTION_ADAPTER,
	OPTION_PORTS,
	OPTION_NIC,
	OPTION_CONTROL,
	OPTION_PCAP,
	OPTION_SET,
	OPTION_ALLOW,
	OPTION_CHECK,
	OPTION_LIST_SETTINGS,
	OPTION_HELP,
	FIRST_IMPAIRMENT,
};

static const struct wire_setting own_options[] = {
	[OPTION_ADAPTER] = { "adapter", "SOCKET", "serve one more MANA, by vfio-user" },
	[OPTION_PORTS] = { "ports", "NUMBER", "Ethernet ports of each adapter (default 1)" },
	[OPTION_NIC] = { "nic", "SOCKET", "add a switch port for QEMU's -netdev stream" },
	[OPTION_CONTROL] = { "control", "SOCKET", "take commands and queries while running" },
	[OPTION_PCAP] = { "pcap", "FILE", "capture every frame that enters the switch" },
	[OPTION_SET] = { "set", "[N:]NAME=VALUE",
			 "change a setting of every adapter, or of adapter N" },
	[OPTION_ALLOW] = { "allow", "RULE", "print breaches of this rule, but do not fail" },
	[OPTION_CHECK] = { "check", NULL, "check the other options, and exit" },
	[OPTION_LIST_SETTINGS] = { "list-settings", NULL, "describe the settings, and exit" },
	[OPTION_HELP] = { "help", NULL, "print this, and exit" },
};

/* The last has no name. */
static const struct wire_setting *describe(unsigned int id)
{
	return id < FIRST_IMPAIRMENT ? &own_options[id] : &wire_settings[id - FIRST_IMPAIRMENT];
}

static void print_help(void)
{
	puts("Usage: manasim --adapter SOCKET [OPTION]...\n"
	     "Serves software MANA adapters to QEMU, on one Ethernet switch.\n");
	for (unsigned int id = 0; describe(id)->name; id++) {
		const struct wire_setting *option = describe(id);
		char usage[64];

		if (id == FIRST_IMPAIRMENT)
			puts("\nA bad network:");
		snprintf(usage, sizeof(usage), "--%s %s", option->name,
			 option->value ? option->value : "");
		printf("  %-22s %s\n", usage, option->help);
	}
	puts("\nIt prints \"ready\" once it listens, and exits when QEMU hangs up, or on a signal.\n"
	     "Exit status: 0 clean, 1 failure, 2 bad usage, 3 a violation or a leak was reported.");
}

static void print_settings(void)
{
	const struct model_setting *setting;

	for (size_t i = 0; (setting = model_setting(i)); i++) {
		char allowed[256];

		model_setting_allowed(setting, allowed, sizeof(allowed));
		if (setting->choices)
			printf("%s=%s", setting->name, setting->choices[setting->initial]);
		else
			printf("%s=%u", setting->name, setting->initial);
		printf("  (%s: %s)\n    %s\n", setting->kind == MODEL_SWITCH ? "switch" : "limit",
		       allowed, setting->help);
	}
}

bool parse_below(const char *text, char terminator, unsigned int limit, unsigned int *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	*number = value;
	return isdigit((unsigned char)*text) && *end == terminator && value < limit;
}

struct parser {
	struct options *options;
	struct wire *wire;
	unsigned int adapters_named; /* by --set */
	bool only_checks;
	char complaint[512];
};

static const char *apply_setting(struct parser *parser, const char *text)
{
	unsigned int first = 0, end = MAX_ADAPTERS;

	if (isdigit((unsigned char)*text)) {
		if (!parse_below(text, ':', MAX_ADAPTERS, &first))
			return "expected NAME=VALUE, or an adapter's number and a colon before it";
		end = first + 1;
		parser->adapters_named = MAX(parser->adapters_named, end);
		text = strchr(text, ':') + 1;
	}
	for (unsigned int i = first; i < end; i++)
		if (!model_settings_parse(&parser->options->settings[i], text, parser->complaint,
					  sizeof(parser->complaint)))
			return parser->complaint;
	return NULL;
}

static const char *append(struct parser *parser, const char **list, unsigned int *count,
			  unsigned int limit, const char *value)
{
	if (*count == limit) {
		snprintf(parser->complaint, sizeof(parser->complaint), "the limit is %u", limit);
		return parser->complaint;
	}
	list[(*count)++] = value;
	return NULL;
}

static const char *set_once(const char **option, const char *value)
{
	if (*option)
		return "the option may be given only once";
	*option = value;
	return NULL;
}

/* Returns NULL, or what is wrong with the value. */
static const char *apply(struct parser *parser, unsigned int id, const char *value)
{
	struct options *options = parser->options;

	switch (id) {
	case OPTION_ADAPTER:
		return append(parser, options->adapter_paths, &options->adapter_count, MAX_ADAPTERS,
			      value);
	case OPTION_NIC:
		return append(parser, options->nic_paths, &options->nic_count, MAX_NICS, value);
	case OPTION_ALLOW:
		return append(parser, options->allowed_rules, &options->allowed_count,
			      REFEREE_MAX_ALLOWED, value);
	case OPTION_PORTS:
		if (parse_below(value, '\0', MODEL_MAX_PORTS + 1, &options->ports) &&
		    options->ports)
			return NULL;
		snprintf(parser->complaint, sizeof(parser->complaint), "expected 1 to %d",
			 MODEL_MAX_PORTS);
		return parser->complaint;
	case OPTION_CONTROL:
		return set_once(&options->control_path, value);
	case OPTION_PCAP:
		return set_once(&options->pcap_path, value);
	case OPTION_CHECK:
		parser->only_checks = true;
		return NULL;
	case OPTION_SET:
		return apply_setting(parser, value);
	default:
		return wire_set(parser->wire, describe(id)->name, value);
	}
}

static bool is_consistent(const struct parser *parser)
{
	const struct options *options = parser->options;
	unsigned int switch_ports = options->adapter_count * options->ports + options->nic_count;

	if (!options->adapter_count)
		log_line("at least one --adapter is needed; see manasim --help");
	else if (parser->adapters_named > options->adapter_count)
		log_line("--set names adapter %u, but the last is %u", parser->adapters_named - 1,
			 options->adapter_count - 1);
	else if (switch_ports > WIRE_MAX_PORTS)
		log_line("that takes %u switch ports, and the limit is %d", switch_ports,
			 WIRE_MAX_PORTS);
	else
		return true;
	return false;
}

enum parse_result options_parse(struct options *options, struct wire *wire, int argc, char **argv)
{
	/* Clear of the characters with which getopt_long() reports an error. */
	const int first_code = 256;
	struct parser parser = { .options = options, .wire = wire };
	struct option table[MAX_OPTIONS] = { 0 };

	*options = (struct options){ .ports = 1 };
	for (unsigned int i = 0; i < MAX_ADAPTERS; i++)
		model_settings_init(&options->settings[i]);
	for (int id = 0; id < MAX_OPTIONS - 1 && describe(id)->name; id++)
		table[id] = (struct option){ describe(id)->name,
					     describe(id)->value ? required_argument : no_argument,
					     NULL, first_code + id };

	while (optind < argc) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, "+:", table, NULL);
		int id = code - first_code;

		if (id < 0) {
			log_line("'%s' %s; see manasim --help", word,
				 code == ':' ? "needs a value" : "is not an option");
			return PARSE_REFUSED;
		}
		if (id == OPTION_HELP || id == OPTION_LIST_SETTINGS) {
			(id == OPTION_HELP ? print_help : print_settings)();
			return PARSE_ANSWERED;
		}

		const char *complaint = apply(&parser, id, optarg);

		if (complaint) {
			log_line("--%s '%s': %s", describe(id)->name, optarg, complaint);
			return PARSE_REFUSED;
		}
	}
	if (!is_consistent(&parser))
		return PARSE_REFUSED;
	return parser.only_checks ? PARSE_ANSWERED : PARSE_RUN;
}
