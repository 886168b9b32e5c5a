/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Why there is no path to a peer. The kernel's errno does not tell which end is wrong. */
#ifndef MANA_QUEUE_PATH_H
#define MANA_QUEUE_PATH_H

#include <netinet/in.h>
#include <stdbool.h>
#include <infiniband/verbs.h>

static inline bool mana_gid_is_ipv4(const union ibv_gid *gid)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid);
}

/*
 * For a `verb` that fails with `err`. If the path explains that, it logs how, with the GIDs that
 * exist, and returns true. With the log off it does nothing. It keeps errno.
 */
bool mana_blame_path(struct ibv_context *context, const char *verb, const struct ibv_ah_attr *path,
		     int err);

/* For when only the path can be at fault. It sets errno, and returns `err`. */
int mana_refuse_path(struct ibv_context *context, int err, const char *verb,
		     const struct ibv_ah_attr *path);

#endif
