// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "report.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#define MOST_REASONS 64

/* Cases that were skipped, or passed by a weaker promise, for one reason share a line. */
struct reason {
	struct outcome outcome;
	unsigned cases;
};

static const char *const verdict_words[VERDICT_COUNT] = { "pass", "weaker", "skip", "FAIL" };

static bool verbose;
static unsigned totals[VERDICT_COUNT];
static struct reason reasons[MOST_REASONS];

void report_start(const struct identity *identity, const char *far_end, bool every_step)
{
	const struct ibv_device_attr *device = &identity->adapter.device;
	struct utsname system;

	verbose = every_step;
	uname(&system);
	printf("mana-selftest " SELFTEST_VERSION "\n");
	printf("device   %s, vendor %#x, part %u, firmware %s\n", identity->name, device->vendor_id,
	       device->vendor_part_id, *device->fw_ver ? device->fw_ver : "not reported");
	printf("limits   max_qp_wr %d, max_cqe %d, max_sge %d, max_qp_rd_atom %d\n",
	       device->max_qp_wr, device->max_cqe, device->max_sge, device->max_qp_rd_atom);
	printf("provider %s\n", identity->adapter.library);
	printf("system   %s %s %s\n", system.sysname, system.release, system.machine);
	printf("far end  %s\n\n", far_end);
}

static void print_line(const char *word, const char *name, const char *text)
{
	printf("%-6s %s%s%s\n", word, name, *text ? ": " : "", text);
}

static bool gather_reason(const struct outcome *outcome)
{
	for (struct reason *reason = reasons; reason < reasons + MOST_REASONS; reason++) {
		if (!reason->cases)
			reason->outcome = *outcome;
		if (!strcmp(reason->outcome.text, outcome->text)) {
			reason->cases++;
			return true;
		}
	}
	return false;
}

void report_case(const char *name, const struct outcome *outcome)
{
	totals[outcome->verdict]++;
	if (!verbose && outcome->verdict == VERDICT_PASS)
		return;
	if (verbose || outcome->verdict == VERDICT_FAIL || !gather_reason(outcome))
		print_line(verdict_words[outcome->verdict], name, outcome->text);
}

void report_probe(const char *name, const struct outcome *outcome)
{
	if (outcome->verdict != VERDICT_PASS) {
		report_case(name, outcome);
		return;
	}
	totals[VERDICT_PASS]++;
	print_line("seen", name, outcome->text);
}

bool report_end(void)
{
	for (const struct reason *reason = reasons; reason < reasons + MOST_REASONS; reason++)
		if (reason->cases)
			printf("%-6s %u step%s: %s\n", verdict_words[reason->outcome.verdict],
			       reason->cases, reason->cases == 1 ? "" : "s", reason->outcome.text);
	printf("\n%u passed, %u failed, %u skipped\n",
	       totals[VERDICT_PASS] + totals[VERDICT_WEAKER], totals[VERDICT_FAIL],
	       totals[VERDICT_SKIP]);
	return !totals[VERDICT_FAIL];
}
