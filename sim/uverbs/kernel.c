// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "kernel.h"

#include <stdio.h>
#include <string.h>

#include "device/bytes.h"
#include "machine.h"

static const char *const feature_names[KERNEL_FEATURES] = {
	[HAS_ETHERNET_DEVICE] = "kernel-ethernet-device",
	[HAS_PART_IDS] = "kernel-part-ids",
	[HAS_READ_LIMITS] = "kernel-read-limits",
	[HAS_MAX_MSG_SZ] = "kernel-max-msg-sz",
	[HAS_CM_PORT] = "kernel-cm-port",
	[HAS_MEM_MGT_EXTENSIONS] = "kernel-mem-mgt-extensions",
	[HAS_PD_NUMBERS] = "kernel-pd-numbers",
	[HAS_PORT_COUNTERS] = "kernel-port-counters",
	[HAS_UC] = "kernel-uc",
	[HAS_GSI] = "kernel-gsi",
	[HAS_UD] = "kernel-ud",
	[HAS_ERROR_CQES] = "kernel-error-cqes",
	[HAS_LONG_MODIFY] = "kernel-long-modify",
	[HAS_ATOMIC_MRS] = "kernel-atomic-mrs",
	[HAS_ZERO_BASED_MRS] = "kernel-zero-based-mrs",
	[HAS_DMABUF_MRS] = "kernel-dmabuf-mrs",
	[HAS_WINDOWS] = "kernel-windows",
	[HAS_DEVICE_MEMORY] = "kernel-device-memory",
	[HAS_CQ_KIND_BY_DEVICE] = "kernel-cq-kind-by-device",
	[HAS_CQ_SIZE_CHECK] = "kernel-cq-size-check",
	[HAS_PORT_CHECKS] = "kernel-port-checks",
	[HAS_RSS_STOP] = "kernel-rss-stop",
	[HAS_STRICT_QUEUES] = "kernel-strict-queues",
	[HAS_STRICT_REQUESTS] = "kernel-strict-requests",
	[HAS_UNSUPPORTED_ERRNO] = "kernel-unsupported-errno",
};

#define WITH(feature) (1u << HAS_##feature)

/* As read from mana_ib in 6.12.122, 6.17.13, 7.2.12 and 7.3.8. A series that is still maintained
 * can have a fix that a later one lacks. */
enum {
	LINUX_6_12 = WITH(READ_LIMITS) | WITH(RSS_STOP),
	LINUX_6_17 = WITH(READ_LIMITS) | WITH(ETHERNET_DEVICE) | WITH(PART_IDS) | WITH(CM_PORT) |
		     WITH(GSI) | WITH(ERROR_CQES) | WITH(ATOMIC_MRS) | WITH(ZERO_BASED_MRS) |
		     WITH(DMABUF_MRS) | WITH(CQ_SIZE_CHECK) | WITH(UNSUPPORTED_ERRNO) |
		     WITH(PORT_COUNTERS),
	LINUX_7_2 = LINUX_6_17 | WITH(MAX_MSG_SZ) | WITH(LONG_MODIFY) | WITH(WINDOWS) |
		    WITH(DEVICE_MEMORY) | WITH(CQ_KIND_BY_DEVICE) | WITH(PORT_CHECKS) |
		    WITH(RSS_STOP) | WITH(STRICT_QUEUES),
	LINUX_7_3 = LINUX_7_2 | WITH(UC) | WITH(PD_NUMBERS) | WITH(STRICT_REQUESTS),
};

static const struct kernel kernels[] = {
	{ "7.3", LINUX_7_3 },	{ "7.3-ud", LINUX_7_3 | WITH(UD) },
	{ "7.2", LINUX_7_2 },	{ "6.17", LINUX_6_17 },
	{ "6.12", LINUX_6_12 },
};

const struct kernel *const default_kernel = &kernels[0];

bool kernel_has(enum kernel_feature feature)
{
	return machine.kernel.features >> feature & 1;
}

bool is_kernel_setting(const char *name)
{
	return !strcmp(name, "kernel") || !strncmp(name, "kernel-", strlen("kernel-"));
}

static int find_feature(const char *name)
{
	for (int feature = 0; feature < KERNEL_FEATURES; feature++)
		if (!strcmp(feature_names[feature], name))
			return feature;
	return -1;
}

static const char *choose_series(const char *series)
{
	static char problem[128];
	int length = snprintf(problem, sizeof(problem), "the kernels are");

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		if (!strcmp(kernels[i].series, series)) {
			machine.kernel = kernels[i];
			return NULL;
		}
		length += snprintf(problem + length, sizeof(problem) - length, "%s %s",
				   i ? "," : "", kernels[i].series);
	}
	return problem;
}

const char *kernel_set(const char *name, const char *value)
{
	int feature = find_feature(name);

	if (!strcmp(name, "kernel"))
		return choose_series(value);
	if (feature < 0)
		return "a kernel has no such feature";
	if (!strcmp(value, "yes"))
		machine.kernel.features |= 1u << feature;
	else if (!strcmp(value, "no"))
		machine.kernel.features &= ~(1u << feature);
	else
		return "a kernel's feature takes yes or no";
	return NULL;
}

const char *kernel_get(const char *name)
{
	int feature = find_feature(name);

	if (!strcmp(name, "kernel"))
		return machine.kernel.series;
	if (feature < 0)
		return NULL;
	return kernel_has(feature) ? "yes" : "no";
}
