// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <ccan/array_size.h>
#include <util/util.h>

#include "queue/context.h"

static const char *const command_names[] = {
	[MANA_OPEN_DEVICE] = "ibv_open_device",
	[MANA_MAP_DOORBELLS] = "the doorbell page in ibv_open_device",
	[MANA_QUERY_DEVICE] = "ibv_query_device",
	[MANA_QUERY_PORT] = "ibv_query_port",
	[MANA_QUERY_GID] = "ibv_query_gid",
	[MANA_ALLOC_PD] = "ibv_alloc_pd",
	[MANA_REG_MR] = "ibv_reg_mr",
	[MANA_REG_DMABUF_MR] = "ibv_reg_dmabuf_mr",
	[MANA_REG_DM_MR] = "ibv_reg_dm_mr",
	[MANA_REG_BOUNCE] = "a QP's buffer for inline data, headers or addresses",
	[MANA_ALLOC_MW] = "ibv_alloc_mw",
	[MANA_ALLOC_DM] = "ibv_alloc_dm",
	[MANA_CREATE_CQ] = "ibv_create_cq",
	[MANA_CREATE_FURTHER_RING] = "a further ring for the CQ in ibv_create_qp",
	[MANA_CREATE_RDMA_QP] = "ibv_create_qp",
	[MANA_CREATE_RAW_QP] = "the raw QP",
	[MANA_CREATE_RSS_QP] = "the RSS QP",
	[MANA_CREATE_WQ] = "ibv_create_wq",
	[MANA_CREATE_TABLE] = "ibv_create_rwq_ind_table",
	[MANA_MODIFY_QP] = "ibv_modify_qp",
	[MANA_MAP_QUEUE] = "the memory for a queue",
	[MANA_DEALLOC_PD] = "ibv_dealloc_pd",
	[MANA_DEREG_MR] = "ibv_dereg_mr",
	[MANA_DEREG_BOUNCE] = "to release a buffer in ibv_destroy_qp",
	[MANA_DEALLOC_MW] = "ibv_dealloc_mw",
	[MANA_FREE_DM] = "ibv_free_dm",
	[MANA_DESTROY_CQ] = "ibv_destroy_cq",
	[MANA_DESTROY_QP] = "ibv_destroy_qp",
	[MANA_DESTROY_WQ] = "ibv_destroy_wq",
	[MANA_DESTROY_TABLE] = "ibv_destroy_rwq_ind_table",
};

#define IN(command) (1ULL << MANA_##command)
#define ONE_OWNER \
	"a port has one owner: take its netdev down, and stop any other program that has it"
#define IN_ANY UINT64_MAX
#define IN_REGISTRATIONS (IN(REG_MR) | IN(REG_DMABUF_MR) | IN(REG_DM_MR))
#define IN_QUEUES                                                                           \
	(IN(CREATE_CQ) | IN(CREATE_FURTHER_RING) | IN(CREATE_RDMA_QP) | IN(CREATE_RAW_QP) | \
	 IN(CREATE_WQ) | IN(REG_BOUNCE))

/* From the checks of Linux's mana_ib and RDMA core. The first row that fits counts. */
static const struct {
	uint64_t commands;
	int err;
	const char *words;
} meanings[] = {
	{ IN(OPEN_DEVICE), EPROTO,
	  "the adapter gave no doorbell page, and each context needs one: close some" },
	{ IN(OPEN_DEVICE), EMFILE, "the process has too many open files: raise ulimit -n" },
	{ IN(QUERY_PORT), EINVAL, "there is no such port: they count from 1 to phys_port_cnt" },
	{ IN(QUERY_PORT), ENODEV, "the port has no netdev now: see ip link" },
	{ IN(ALLOC_PD), EPROTO, "the adapter may have no PD left: see max_pd" },

	{ IN(REG_MR), EFAULT,
	  "the memory is not all mapped, is read-only though the access flags allow writes, or cannot be pinned: check the address, length and flags" },
	{ IN(REG_MR), EINVAL,
	  "check that the length is not 0, that REMOTE_WRITE comes with LOCAL_WRITE, that iova and address have the same offset in a page, and that no flag asks for on-demand paging, or for MW_BIND or ZERO_BASED on an older kernel" },
	{ IN(REG_MR), EOPNOTSUPP,
	  "an access flag is not supported, and there is no on-demand paging: leave it out" },
	{ IN(REG_DMABUF_MR), EBADF, "the file descriptor is not open: pass that of a dma-buf" },
	{ IN(REG_DMABUF_MR), EINVAL,
	  "check that the file is a dma-buf, that the range lies within it, and that REMOTE_WRITE comes with LOCAL_WRITE" },
	{ IN(REG_DM_MR), EINVAL,
	  "check that the access flags have ZERO_BASED, and that the range lies within the device memory" },
	{ IN(REG_DMABUF_MR) | IN(REG_DM_MR), EOPNOTSUPP,
	  "this kernel lacks such MRs, or one of the access flags: use ibv_reg_mr, or fewer flags" },
	{ IN_REGISTRATIONS | IN(REG_BOUNCE), EPROTO,
	  "the adapter may have no MR left, or no room to map this one: see max_mr, and use huge pages" },
	{ IN(ALLOC_MW), EOPNOTSUPP, "this kernel or device has no memory windows: use MRs" },
	{ IN(ALLOC_DM), EOPNOTSUPP, "this kernel or device has no device memory: use the host's" },
	{ IN(ALLOC_DM), EPROTO, "the adapter may have too little device memory: ask for less" },

	{ IN(CREATE_CQ) | IN(CREATE_FURTHER_RING), EPROTO,
	  "the adapter may have no CQ left: see max_cq, and share CQs between QPs" },
	{ IN(CREATE_CQ), EINVAL,
	  "check cqe against max_cqe, and that the completion channel is still open" },
	{ IN(CREATE_RDMA_QP), EPROTO, "the adapter may have no QP left: see max_qp" },
	{ IN(CREATE_RAW_QP) | IN(CREATE_RSS_QP), EPERM,
	  "it needs CAP_NET_RAW: grant that, or run as root" },
	{ IN(CREATE_RAW_QP), EBUSY, ONE_OWNER },
	{ IN(CREATE_RAW_QP), ENODEV, ONE_OWNER },
	{ IN(CREATE_RAW_QP), EINVAL,
	  "there is no such port, or the PD serves another: give each port a PD of its own" },
	{ IN(CREATE_RSS_QP), EINVAL, "create a raw send QP on the same PD and port first" },
	{ IN(CREATE_RSS_QP), EBUSY, "a port has one RSS QP: destroy the other first" },
	{ IN_QUEUES, EFAULT,
	  "its memory cannot be pinned for writing: check what the program's allocator returns" },
	{ IN(MODIFY_QP), EPROTO,
	  "the adapter refused a value, or the QP has just failed: check path_mtu against active_mtu, and max_rd_atomic and max_dest_rd_atomic against the device's limits" },
	{ IN(MODIFY_QP), EINVAL,
	  "there are no alternate paths, and ah_attr.port_num must be the QP's port" },

	{ IN_ANY, EBUSY, "another object still uses this one: destroy that first" },
	{ IN_ANY, EIO, "the adapter was reset or removed: close the device, and open it again" },
	{ IN_ANY, ETIMEDOUT, "the adapter's firmware did not answer: see dmesg" },
	{ IN_ANY, EPROTO, "the adapter's firmware refused, and gives its status only in dmesg" },
	{ IN_ANY, EOPNOTSUPP,
	  "this kernel or the adapter's firmware lacks it: try a later kernel" },
	{ IN_ANY, ENOMEM, "the host is short of memory: free some" },
	{ IN_ANY, EAGAIN, "the limit of an rdma cgroup is reached: raise its rdma.max" },
	{ IN_ANY, EACCES,
	  "a security policy forbids it, or the process has changed its credentials: open the device after that" },
};

static const char *meaning_of(enum mana_command command, int err)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if ((meanings[i].commands >> command & 1) && meanings[i].err == err)
			return meanings[i].words;
	return "no cause is known for that: see dmesg";
}

/* The value of a line such as "VmPin:  136 kB", or 0 if /proc does not tell */
static unsigned long long kib_in_status(const char *name)
{
	FILE *status = fopen("/proc/self/status", "rec");
	unsigned long long kib = 0;
	char line[128];

	if (!status)
		return 0;
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, name, strlen(name)))
			kib = strtoull(line + strlen(name), NULL, 10);
	fclose(status);
	return kib;
}

/*
 * The kernel pins for a verb, and gives ENOMEM past the limit, or EPERM if that is 0. After
 * mlockall() it also locks each new mapping, counts those apart, and gives EAGAIN.
 */
static bool blame_locked_memory(struct mana_text *text, enum mana_command command, size_t bytes,
				int err)
{
	unsigned long long asked = bytes / 1024 + !!(bytes % 1024), held, most;
	bool maps = command == MANA_MAP_QUEUE;
	struct rlimit limit;

	if (!bytes || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return false;
	if (err != (maps ? EAGAIN : limit.rlim_cur ? ENOMEM : EPERM))
		return false;
	held = kib_in_status(maps ? "VmLck:" : "VmPin:");
	most = limit.rlim_cur / 1024;
	mana_text_add(
		text,
		"it needs %llu KiB of locked memory, the process has %llu KiB already, and the limit is %llu KiB: %s",
		asked, held, most,
		asked + held > most ? "raise ulimit -l, or LimitMEMLOCK= for a service"
				    : "that fits now, so the host may be short of memory");
	return true;
}

static void log_refusal(struct ibv_context *context, enum mana_command command, size_t bytes,
			int err)
{
	size_t whole_pages = align(bytes, to_mana_context(context)->page_bytes);
	struct mana_text why = {};

	if (atomic_load(&to_mana_context(context)->closed))
		mana_text_add(&why, "the program has closed the context: open the device again");
	else if (!blame_locked_memory(&why, command, whole_pages, err))
		mana_text_add(&why, "%s", meaning_of(command, err));
	errno = err;
	mana_log(context, "the kernel refused %s (%m): %s", command_names[command], why.chars);
}

int mana_pinning_result(struct ibv_context *context, enum mana_command command, size_t bytes,
			int err)
{
	if (err && mana_log_is_on())
		log_refusal(context, command, bytes, err);
	return mana_result(err);
}
