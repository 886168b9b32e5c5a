/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A kernel, as the set of features in which the releases of mana_ib and their backports differ. */
#ifndef STANDIN_KERNEL_H
#define STANDIN_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* Each is a setting too: HAS_PART_IDS is "kernel-part-ids", with the value "yes" or "no". */
enum kernel_feature {
	/* What it reports */
	HAS_ETHERNET_DEVICE, /* manae_N; without it, mana_N has all the ports */
	HAS_PART_IDS,	     /* vendor_id and vendor_part_id; otherwise 0 */
	HAS_READ_LIMITS,     /* max_qp_rd_atom and its kin; otherwise 0 */
	HAS_MAX_MSG_SZ,
	HAS_CM_PORT,		/* the port's flags for rdma_cm and for IP-based GIDs */
	HAS_MEM_MGT_EXTENSIONS, /* only the flag, which a user's QP cannot act on */
	HAS_PD_NUMBERS,
	HAS_PORT_COUNTERS, /* hw_counters in sysfs */
	/* What it offers */
	HAS_UC,
	HAS_GSI,	 /* UD for its own clients, so a user's gets EOPNOTSUPP and not EINVAL */
	HAS_UD,		 /* UD for programs too, by the patch in kernel/ */
	HAS_ERROR_CQES,	 /* it asks the firmware for them */
	HAS_LONG_MODIFY, /* the firmware is told the timeout, max_rd_atomic and the access flags */
	HAS_ATOMIC_MRS,
	HAS_ZERO_BASED_MRS,
	HAS_DMABUF_MRS,
	HAS_WINDOWS,
	HAS_DEVICE_MEMORY,
	/* How it treats a request */
	HAS_CQ_KIND_BY_DEVICE, /* otherwise the request's flag says what a CQ is for */
	HAS_CQ_SIZE_CHECK,     /* refuses a CQ whose bytes overflow 32 bits */
	HAS_PORT_CHECKS,       /* a PD has one port, and one RSS QP, after a raw QP */
	HAS_RSS_STOP,	       /* destroying an RSS QP first stops the port's reception */
	HAS_STRICT_QUEUES,     /* for CQs, QPs and WQs: refuses unknown bytes, zeroes a response */
	HAS_STRICT_REQUESTS,   /* the same for every command, and refuses unknown flags */
	HAS_UNSUPPORTED_ERRNO, /* a command that the firmware lacks gives EOPNOTSUPP, not EPROTO */
	KERNEL_FEATURES,
};

struct kernel {
	const char *series;
	uint32_t features; /* a bit for each */
};

extern const struct kernel *const default_kernel;

/* Of the machine's kernel. */
bool kernel_has(enum kernel_feature feature);

/* Whether the name is "kernel", or begins as those of the features do. */
bool is_kernel_setting(const char *name);
/* Returns what is wrong with it, or NULL. */
const char *kernel_set(const char *name, const char *value);
/* NULL if there is no such setting. */
const char *kernel_get(const char *name);

#endif
