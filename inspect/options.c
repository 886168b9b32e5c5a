// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <strings.h>

#include "mana_stamp.h"
#include "basics.h"

/* Just over the longest pause between two RNR NAKs, which is 655 ms */
#define DEFAULT_INTERVAL 0.7
#define SHORTEST_INTERVAL 0.001
#define LONGEST_INTERVAL 3600
#define LATEST_REQUESTS 16
#define LARGEST_QP_NUMBER 0xffffff
#define HINT "Try 'mana-inspect --help'."

static const char usage[] =
	"Usage: mana-inspect [OPTION]... PID\n"
	"Shows the queues of a running program that uses libmana, and what looks wrong.\n"
	"It only reads, and does not stop the program.\n"
	"\n"
	"  -q, --qp N              add the latest requests of that QP, such as 0x14 or 20\n"
	"  -a, --all               leave out no row, finding or request\n"
	"  -j, --json              print one line of JSON for each report\n"
	"  -w, --watch             repeat until interrupted\n"
	"  -i, --interval SECONDS  the time that two samples span (default: 0.7)\n"
	"  -V, --version           show which build of libmana this can read\n"
	"  -h, --help              show this text\n"
	"\n"
	"Exit status: 0 if nothing looks wrong, 1 if something does, 2 if it could not look.\n";

static const struct option long_options[] = {
	{ "qp", required_argument, NULL, 'q' },	      { "all", no_argument, NULL, 'a' },
	{ "json", no_argument, NULL, 'j' },	      { "watch", no_argument, NULL, 'w' },
	{ "interval", required_argument, NULL, 'i' }, { "version", no_argument, NULL, 'V' },
	{ "help", no_argument, NULL, 'h' },	      {},
};

/* -1 unless it is from 0 to `most`. A leading zero does not make it octal. */
static long parse_number(const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	return isdigit((unsigned char)*text) && !*end && value <= most ? value : -1;
}

static void apply_option(struct options *options, int option)
{
	char *end;

	switch (option) {
	case 'q':
		options->snapshot.detailed_qp = parse_number(optarg, LARGEST_QP_NUMBER);
		if (options->snapshot.detailed_qp < 0)
			give_up("--qp takes a number from 0 to %#x, not '%s'\n" HINT,
				LARGEST_QP_NUMBER, optarg);
		break;
	case 'a':
		options->all = true;
		options->snapshot.most_requests = UINT32_MAX;
		break;
	case 'j':
		options->json = true;
		break;
	case 'w':
		options->watch = true;
		break;
	case 'i':
		options->interval = strtod(optarg, &end);
		if (*end || !(options->interval >= SHORTEST_INTERVAL &&
			      options->interval <= LONGEST_INTERVAL))
			give_up("--interval takes %g to %d seconds, not '%s'\n" HINT,
				SHORTEST_INTERVAL, LONGEST_INTERVAL, optarg);
		break;
	case 'V':
		printf("mana-inspect, for libmana %s with headers %.8s\n", MANA_VERSION,
		       MANA_HEADER_DIGEST);
		finish_output();
		exit(EXIT_SUCCESS);
	case 'h':
		fputs(usage, stdout);
		finish_output();
		exit(EXIT_SUCCESS);
	default:
		fputs(HINT "\n", stderr);
		exit(EXIT_CANNOT_INSPECT);
	}
}

struct options parse_options(int argc, char **argv)
{
	struct options options = {
		.snapshot = { .detailed_qp = NO_QP, .most_requests = LATEST_REQUESTS },
		.interval = DEFAULT_INTERVAL,
	};
	int option;

	while ((option = getopt_long(argc, argv, "q:ajwi:Vh", long_options, NULL)) != -1)
		apply_option(&options, option);
	if (argc - optind != 1)
		give_up("give the number of one process\n" HINT);
	options.pid = parse_number(argv[optind], INT32_MAX);
	if (options.pid < 1)
		give_up("'%s' is not the number of a process\n" HINT, argv[optind]);
	return options;
}
