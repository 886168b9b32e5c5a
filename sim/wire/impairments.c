// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "impairments.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "wire.h"

#define MAX_DELAY_US 60000000

const struct wire_setting wire_settings[] = {
	{ "loss", "PERCENT", "drop this share of frames" },
	{ "duplicate", "PERCENT", "deliver this share of frames twice" },
	{ "reorder", "PERCENT", "hold this share of frames back, by up to 1 ms" },
	{ "corrupt", "PERCENT", "flip one bit after the Ethernet header in this share of frames" },
	{ "delay", "MICROSECONDS", "delay every frame" },
	{ "partition", "PORTS", "cut these switch ports off from the rest: 1, or 0,2, or none" },
	{ "seed", "NUMBER", "choose the random sequence (default 1)" },
	{ NULL, NULL, NULL },
};

/* Returns the first character after the number, or NULL. */
static const char *scan_number(const char *text, uint64_t max, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*number = strtoull(text, &end, 10);
	return errno || *number > max ? NULL : end;
}

static bool parse_number(const char *text, uint64_t max, uint64_t *number)
{
	const char *end = scan_number(text, max, number);

	return end && !*end;
}

/* Not strtod(), which follows the host program's locale and accepts "nan". */
static const char *set_percent(double *percent, const char *text)
{
	static const char complaint[] = "expected a percentage from 0 to 100";
	uint64_t whole;

	text = scan_number(text, 100, &whole);
	if (!text)
		return complaint;

	double value = (double)whole;

	if (*text == '.') {
		double weight = 1;

		while (isdigit((unsigned char)*++text)) {
			weight /= 10;
			value += weight * (*text - '0');
		}
	}
	if (value > 100 || (*text && strcmp(text, "%") != 0))
		return complaint;
	*percent = value;
	return NULL;
}

static const char *set_partition(uint64_t *partition, const char *text)
{
	uint64_t ports = 0;

	if (strcmp(text, "none") != 0) {
		do {
			uint64_t port;

			text = scan_number(text, WIRE_MAX_PORTS - 1, &port);
			if (!text || (*text && *text != ','))
				return "expected none, or port numbers below 64 joined by commas";
			ports |= UINT64_C(1) << port;
		} while (*text++);
	}
	*partition = ports;
	return NULL;
}

const char *impairments_set(struct impairments *impairments, const char *name, const char *value)
{
	uint64_t number;

	if (!strcmp(name, "loss"))
		return set_percent(&impairments->loss, value);
	if (!strcmp(name, "duplicate"))
		return set_percent(&impairments->duplicate, value);
	if (!strcmp(name, "reorder"))
		return set_percent(&impairments->reorder, value);
	if (!strcmp(name, "corrupt"))
		return set_percent(&impairments->corrupt, value);
	if (!strcmp(name, "partition"))
		return set_partition(&impairments->partition, value);
	if (!strcmp(name, "delay")) {
		if (!parse_number(value, MAX_DELAY_US, &number))
			return "expected microseconds, from 0 to 60000000";
		impairments->delay_ns = number * 1000;
		return NULL;
	}
	if (!strcmp(name, "seed")) {
		if (!parse_number(value, UINT64_MAX, &number))
			return "expected a whole number that fits in 64 bits";
		impairments->random_state = number;
		return NULL;
	}
	return "no such impairment";
}

/* SplitMix64: any seed will do, and the sequence is the same on every machine. */
uint64_t impairments_random(struct impairments *impairments, uint64_t bound)
{
	uint64_t bits = impairments->random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits ^ bits >> 31) % bound;
}

bool impairments_strike(struct impairments *impairments, double percent)
{
	const uint64_t steps = 1000000000;

	return percent > 0 &&
	       (double)impairments_random(impairments, 100 * steps) < percent * (double)steps;
}
