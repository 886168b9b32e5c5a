// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* With it, strtol() is a symbol of glibc 2.38, and the packaged program would not run on 2.34. */
#undef _GNU_SOURCE
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <netinet/ether.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TCP_PORT "18520"
#define DEFAULT_TIMEOUT_S 20
#define LONGEST_TIMEOUT_S 3600

static const char usage[] =
	"Usage: mana-selftest [OPTION]... [PATTERN]...\n"
	"Checks an RDMA device against the verbs contract, and probes how a MANA behaves.\n"
	"A PATTERN, such as 'errors/*' or 'probe/*', selects steps by name.\n"
	"\n"
	"  -d, --device NAME       the verbs device (default: the first MANA with RDMA)\n"
	"  -i, --ib-port N         its port (default: 1)\n"
	"  -g, --gid-index N       its GID (default: RoCE v2, IPv4 if there is one)\n"
	"      --listen ADDRESS    be the far end of one run, on this local address\n"
	"      --peer ADDRESS      use that listener instead of loopback\n"
	"      --tcp-port N        the listener's TCP port (default: " DEFAULT_TCP_PORT ")\n"
	"      --ethernet NAME,MAC instead, probe raw Ethernet on this idle device\n"
	"      --sender NAME,MAC   a second idle device, which sends it frames\n"
	"  -t, --timeout SECONDS   the deadline of each step (default: 20)\n"
	"  -l, --list              name the steps, and run none\n"
	"  -v, --verbose           give a line to every step\n"
	"  -h, --help              show this text\n"
	"\n"
	"Exit status: 0 if nothing failed, 1 if a step failed, 2 if the run could not start.\n";

enum {
	OPTION_LISTEN = 256,
	OPTION_PEER,
	OPTION_TCP_PORT,
	OPTION_ETHERNET,
	OPTION_SENDER,
};

static const struct option long_options[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "ib-port", required_argument, NULL, 'i' },
	{ "gid-index", required_argument, NULL, 'g' },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "peer", required_argument, NULL, OPTION_PEER },
	{ "tcp-port", required_argument, NULL, OPTION_TCP_PORT },
	{ "ethernet", required_argument, NULL, OPTION_ETHERNET },
	{ "sender", required_argument, NULL, OPTION_SENDER },
	{ "timeout", required_argument, NULL, 't' },
	{ "list", no_argument, NULL, 'l' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{},
};

static _Noreturn void exit_with_hint(void)
{
	fputs("Try 'mana-selftest --help'.\n", stderr);
	exit(EXIT_CANNOT_RUN);
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	fputs("mana-selftest: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit_with_hint();
}

static int number_argument(const char *option, long least, long most)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	if (!isdigit((unsigned char)*optarg) || *end || value < least || value > most)
		usage_error("%s takes a number from %ld to %ld, not '%s'", option, least, most,
			    optarg);
	return (int)value;
}

static struct port_choice port_argument(const char *option)
{
	struct port_choice choice = { .device = optarg };
	char *comma = strrchr(optarg, ',');

	if (!comma || !ether_aton_r(comma + 1, &choice.mac))
		usage_error("%s takes a device and its MAC address, such as "
			    "manae_0,02:00:00:00:00:01, not '%s'",
			    option, optarg);
	*comma = '\0';
	return choice;
}

static void apply_option(struct options *options, int option)
{
	switch (option) {
	case 'd':
		options->adapter.name = optarg;
		break;
	case 'i':
		options->adapter.port = number_argument("--ib-port", 1, UINT8_MAX);
		break;
	case 'g':
		options->adapter.gid_index = number_argument("--gid-index", 0, UINT8_MAX);
		break;
	case OPTION_LISTEN:
	case OPTION_PEER:
		if (options->peer.host)
			usage_error("give one --listen or one --peer, not more");
		if (!*optarg)
			usage_error("the address is empty");
		options->peer.host = optarg;
		options->listen = option == OPTION_LISTEN;
		break;
	case OPTION_TCP_PORT:
		number_argument("--tcp-port", 1, UINT16_MAX);
		options->peer.service = optarg;
		break;
	case OPTION_ETHERNET:
		options->ethernet.probed = port_argument("--ethernet");
		break;
	case OPTION_SENDER:
		options->ethernet.sender = port_argument("--sender");
		break;
	case 't':
		options->timeout_s = number_argument("--timeout", 1, LONGEST_TIMEOUT_S);
		break;
	case 'l':
		options->list = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		exit_with_hint();
	}
}

static void check_combination(const struct options *options)
{
	const struct adapter_choice *rdma = &options->adapter;

	if (options->peer.service && !options->peer.host)
		usage_error("--tcp-port needs --listen or --peer");
	if (options->listen && *options->patterns)
		usage_error("--listen takes no pattern: the side with --peer selects the steps");
	if (options->ethernet.sender.device && !options->ethernet.probed.device)
		usage_error("--sender needs --ethernet");
	if (options->ethernet.probed.device &&
	    (options->peer.host || rdma->name || rdma->port != 1 || rdma->gid_index != ANY_GID))
		usage_error("--ethernet is a run of its own, and takes no RDMA device or peer");
}

struct options parse_options(int argc, char **argv)
{
	struct options options = {
		.adapter = { .port = 1, .gid_index = ANY_GID },
		.timeout_s = DEFAULT_TIMEOUT_S,
	};
	int option;

	while ((option = getopt_long(argc, argv, "d:i:g:t:lvh", long_options, NULL)) != -1)
		apply_option(&options, option);
	options.patterns = argv + optind;
	check_combination(&options);
	if (!options.peer.service)
		options.peer.service = DEFAULT_TCP_PORT;
	return options;
}
