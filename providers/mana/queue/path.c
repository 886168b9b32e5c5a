// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/context.h"
#include "queue/path.h"

static void list_gids(struct mana_text *text, struct ibv_context *context, uint8_t port)
{
	unsigned int listed = 0;

	for (unsigned int index = 0; index <= UINT8_MAX; index++) {
		struct ibv_gid_entry entry;
		int err = ibv_query_gid_ex(context, port, index, &entry, 0);

		if (err == ENODATA)
			continue;
		if (err)
			break;
		mana_text_add(text, "%s %u is ", listed++ ? "," : ". GID", index);
		mana_text_add_gid(text, &entry.gid);
	}
	if (!listed)
		mana_text_add(text, ". It has no GID: bring its netdev up, and give it an address");
}

/* How routing and neighbour discovery fail */
static bool means_unresolved(int err)
{
	return err == ETIMEDOUT || err == ENETUNREACH || err == EHOSTUNREACH || err == ENETDOWN ||
	       err == EADDRNOTAVAIL || err == ENXIO || err == ENODEV || err == ENODATA;
}

/* Leaves the text empty if it finds nothing wrong. */
static void judge_gids(struct mana_text *why, struct ibv_context *context,
		       const struct ibv_ah_attr *path, int err, bool is_at_fault)
{
	const union ibv_gid *peer = &path->grh.dgid;
	unsigned int index = path->grh.sgid_index;
	struct mana_text address = {};
	struct ibv_gid_entry source;
	int query_error = ibv_query_gid_ex(context, path->port_num, index, &source, 0);

	if (query_error && query_error != EINVAL && query_error != ENODATA)
		return;
	mana_text_add_gid(&address, peer);
	if (query_error)
		mana_text_add(why, "port %u has no GID %u: choose another sgid_index",
			      path->port_num, index);
	else if (!peer->global.subnet_prefix && !peer->global.interface_id)
		mana_text_add(why, "the peer's GID is zero: it may have read an empty GID index");
	else if (mana_gid_is_ipv4(&source.gid) != mana_gid_is_ipv4(peer))
		mana_text_add(
			why,
			"of GID %u and the peer's %s, one is IPv4 and the other IPv6: choose an sgid_index of the peer's kind",
			index, address.chars);
	else if (is_at_fault || means_unresolved(err))
		mana_text_add(
			why,
			"the peer %s cannot be resolved from GID %u: check that it is up, and answers ping from that address",
			address.chars, index);
	else
		return;
	list_gids(why, context, path->port_num);
}

static bool blame(struct ibv_context *context, const char *verb, const struct ibv_ah_attr *path,
		  int err, bool is_at_fault)
{
	uint32_t ports = to_mana_context(context)->limits.ports;
	struct mana_text why = {};
	int saved_errno = errno;

	if (!path->port_num || path->port_num > ports) {
		mana_text_add(&why, "there is no port %u: set ah_attr.port_num, from 1 to %u",
			      path->port_num, ports);
	} else if (!path->is_global) {
		mana_text_add(
			&why,
			"RoCE needs a GID, not a LID: set is_global, grh.dgid and grh.sgid_index");
		list_gids(&why, context, path->port_num);
	} else {
		judge_gids(&why, context, path, err, is_at_fault);
	}
	errno = err;
	if (*why.chars)
		mana_log(context, "%s failed (%m): %s", verb, why.chars);
	errno = saved_errno;
	return *why.chars;
}

bool mana_blame_path(struct ibv_context *context, const char *verb, const struct ibv_ah_attr *path,
		     int err)
{
	return mana_log_is_on() && blame(context, verb, path, err, false);
}

int mana_refuse_path(struct ibv_context *context, int err, const char *verb,
		     const struct ibv_ah_attr *path)
{
	if (mana_log_is_on() && !blame(context, verb, path, err, true))
		mana_kernel_result(context, MANA_QUERY_GID, err);
	return mana_result(err);
}
