// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Declines a device if the libibverbs that loaded the provider is not one that it was built for.
 *
 * The loader cannot tell, as releases with different structures share a version of the private
 * ABI. The name of libibverbs' file tells its release, but not a distribution's patches, and a copy
 * may have any name. So the structures that libibverbs is known to change are measured as well.
 */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <infiniband/driver.h>

/* A structure followed by zeroes, which a libibverbs with a larger one reads or writes safely. */
#define PADDED(type)                \
	struct {                    \
		type ours;          \
		char padding[1024]; \
	}

typedef PADDED(struct verbs_context) padded_context;

static void find_libibverbs(char path[PATH_MAX])
{
	Dl_info loaded;

	if (!dladdr(verbs_set_ops, &loaded) || !realpath(loaded.dli_fname, path))
		snprintf(path, PATH_MAX, "libibverbs");
}

/*
 * The file of release 50.0 is libibverbs.so.1.14.50.0. Returns 0 for a name that has no release.
 * strtoul() would make a library that is built on glibc 2.38 or later unloadable on older ones.
 */
static unsigned int release_in_name(const char *path)
{
	const char *soname = strstr(basename(path), ".so.1.");
	const char *next = soname ? strchr(soname + strlen(".so.1."), '.') : NULL;
	unsigned int release = 0;

	while (next && isdigit((unsigned char)*++next))
		release = 10 * release + (*next - '0');
	return release;
}

/* The mask follows struct ibv_qp_ex, which grows with each new operation. */
static bool qps_match(void)
{
	PADDED(struct verbs_qp) qp = { .ours.comp_mask = VERBS_QP_EX };

	return ibv_qp_to_qp_ex(&qp.ours.qp) != NULL;
}

static int marker(struct ibv_cq *cq, int solicited_only)
{
	return 0;
}

/* The table is in alphabetical order, so a new verb moves those after it. This one is near its end.
 */
static bool verb_tables_match(struct verbs_context *scratch)
{
	PADDED(struct verbs_context_ops) ops = { .ours.req_notify_cq = marker };

	verbs_set_ops(scratch, &ops.ours);
	return scratch->context.ops.req_notify_cq == marker;
}

/* The scratch context was laid out by libibverbs. Returns NULL if all is well. */
static const char *find_mismatch(const char *path, struct verbs_context *scratch)
{
	unsigned int release = release_in_name(path);

	if (release && (release < OLDEST_RELEASE || release > NEWEST_RELEASE))
		return "is of another release";
	if (scratch->sz != sizeof(*scratch))
		return "lays out a context differently";
	if (!verb_tables_match(scratch))
		return "has another table of verbs";
	if (!qps_match())
		return "lays out a QP differently";
	return NULL;
}

static int check_libibverbs(struct ibv_device *device, uint32_t driver_id)
{
	struct verbs_context *scratch;
	const char *mismatch;
	char path[PATH_MAX];

	/* With no file descriptor, it never reaches the kernel. */
	scratch = (_verbs_init_and_alloc_context)(device, -1, sizeof(padded_context), NULL,
						  driver_id);
	if (!scratch)
		return ENOMEM; /* Not errno, which libibverbs spoils by closing that -1. */
	find_libibverbs(path);
	mismatch = find_mismatch(path, scratch);
	/* Not verbs_err(), which would look for the device's name in the context. */
	if (mismatch)
		__verbs_log(scratch, VERBS_LOG_ERR,
			    "%s: this libmana was built for rdma-core %s, but %s %s\n",
			    device->name, RELEASES_IN_WORDS, path, mismatch);
	verbs_uninit_context(scratch);
	free(scratch);
	return mismatch ? ELIBBAD : 0;
}

void *mana_alloc_context_if_compatible(struct ibv_device *device, int cmd_fd, size_t bytes,
				       struct verbs_context *offset, uint32_t driver_id)
{
	int err = check_libibverbs(device, driver_id);

	if (err) {
		close(cmd_fd); /* libibverbs has handed it over. */
		errno = err;
		return NULL;
	}
	return (_verbs_init_and_alloc_context)(device, cmd_fd, bytes, offset, driver_id);
}
