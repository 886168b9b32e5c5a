// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "adapter.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MANA_LIBRARY "libmana"
#define OUR_LIBRARY "libmana.so.1.100."

struct adapter adapter;

int release_pd(void *pd)
{
	return ibv_dealloc_pd(pd);
}

int release_mr(void *mr)
{
	return ibv_dereg_mr(mr);
}

int release_cq(void *cq)
{
	return ibv_destroy_cq(cq);
}

int release_qp(void *qp)
{
	return ibv_destroy_qp(qp);
}

int release_channel(void *channel)
{
	return ibv_destroy_comp_channel(channel);
}

static int release_context(void *context)
{
	return ibv_close_device(context) ? errno : 0;
}

static int release_device_list(void *list)
{
	ibv_free_device_list(list);
	return 0;
}

static struct ibv_device **list_devices(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	if (!list || !list[0])
		fail("there is no RDMA device: are mana_ib and ib_uverbs loaded?");
	defer(release_device_list, list);
	return list;
}

struct ibv_context *open_named_device(const char *name)
{
	for (struct ibv_device **device = list_devices(); *device; device++) {
		struct ibv_context *context;

		if (strcmp(ibv_get_device_name(*device), name) != 0)
			continue;
		context = created(ibv_open_device(*device));
		defer(release_context, context);
		return context;
	}
	fail("there is no device named '%s': ibv_devices lists them", name);
}

static void name_provider(struct ibv_context *context)
{
	const char *name = "unknown";
	char path[PATH_MAX];
	Dl_info info;

	if (dladdr((void *)context->ops.poll_cq, &info) && realpath(info.dli_fname, path))
		name = basename(path);
	snprintf(adapter.library, sizeof(adapter.library), "%.63s", name);
}

static struct ibv_context *open_first_mana(uint8_t port_number)
{
	int open_error = 0;

	for (struct ibv_device **device = list_devices(); *device; device++) {
		struct ibv_context *context = ibv_open_device(*device);
		struct ibv_port_attr port;

		if (!context) {
			open_error = errno;
			continue;
		}
		name_provider(context);
		if (adapter_is_mana() && !ibv_query_port(context, port_number, &port) &&
		    port.gid_tbl_len) {
			defer(release_context, context);
			return context;
		}
		ibv_close_device(context);
	}
	if (open_error)
		fail("an RDMA device does not open: %s", strerror(open_error));
	fail("no MANA offers RDMA on port %u: name another device with --device", port_number);
}

/* How likely a GID is to reach a peer; 0 if it cannot be used. */
static int rank_gid(int index)
{
	struct ibv_gid_entry entry;
	struct in6_addr address;

	if (ibv_query_gid_ex(adapter.context, adapter.port_number, index, &entry, 0) ||
	    entry.gid_type != IBV_GID_TYPE_ROCE_V2)
		return 0;
	memcpy(&address, entry.gid.raw, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return 3;
	return IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
}

static int best_gid(void)
{
	int best = ANY_GID;
	int best_rank = 0;

	for (int index = 0; index < adapter.port.gid_tbl_len && index <= UINT8_MAX; index++) {
		int rank = rank_gid(index);

		if (rank > best_rank) {
			best = index;
			best_rank = rank;
		}
	}
	if (best == ANY_GID)
		fail("the port has no RoCE v2 GID: give its interface an IP address");
	return best;
}

static void choose_port(const struct adapter_choice *choice)
{
	const char *name = ibv_get_device_name(adapter.context->device);

	adapter.port_number = choice->port;
	if (choice->port > adapter.device.phys_port_cnt)
		fail("%s has no port %u", name, choice->port);
	check_ok(ibv_query_port(adapter.context, choice->port, &adapter.port));
	if (!adapter.port.gid_tbl_len)
		fail("%s offers no RDMA on port %u", name, choice->port);
	if (adapter.port.state != IBV_PORT_ACTIVE)
		fail("port %u of %s is not active: bring its interface up", choice->port, name);
	if (choice->gid_index != ANY_GID && !rank_gid(choice->gid_index))
		fail("%s has no RoCE v2 GID at index %d", name, choice->gid_index);
	adapter.gid_index = choice->gid_index == ANY_GID ? best_gid() : choice->gid_index;
	check_ok(ibv_query_gid(adapter.context, choice->port, adapter.gid_index, &adapter.gid));
}

void describe_adapter(struct ibv_context *context)
{
	adapter.context = context;
	name_provider(context);
	check_ok(ibv_query_device(context, &adapter.device));
}

void open_adapter(const struct adapter_choice *choice)
{
	describe_adapter(choice->name ? open_named_device(choice->name)
				      : open_first_mana(choice->port));
	choose_port(choice);
	adapter.pd = created(ibv_alloc_pd(adapter.context));
	defer(release_pd, adapter.pd);
}

bool adapter_is_mana(void)
{
	return !strncmp(adapter.library, MANA_LIBRARY, strlen(MANA_LIBRARY));
}

bool provider_is_libmana(void)
{
	return !strncmp(adapter.library, OUR_LIBRARY, strlen(OUR_LIBRARY));
}

bool is_readable(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLIN };

	return poll(&request, 1, 0) == 1;
}

bool read_async_events(enum ibv_event_type wanted)
{
	bool seen = false;

	while (is_readable(adapter.context->async_fd)) {
		struct ibv_async_event event;

		check_ok(ibv_get_async_event(adapter.context, &event));
		seen |= event.event_type == wanted;
		ibv_ack_async_event(&event);
	}
	return seen;
}
