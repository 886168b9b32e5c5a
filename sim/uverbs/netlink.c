// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RDMA netlink, by which libibverbs finds devices. The socket is never opened: libnl asks us. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_netlink.h>

#include "machine.h"
#include "neighbour.h"

#define MANA_UVERBS_ABI 1
#define DEV_NULL 0x103 /* major 1, minor 3 */

/* A thread receives the answer to what it has just sent. */
static __thread struct {
	uint8_t bytes[2048];
	size_t length;
} answer;

static struct nl_msg *start_message(int type, int flags)
{
	struct nl_msg *message = nlmsg_alloc_simple(type, flags);

	if (!message)
		machine_die("out of memory");
	return message;
}

static void finish_message(struct nl_msg *message)
{
	const struct nlmsghdr *header = nlmsg_hdr(message);

	memcpy(answer.bytes + answer.length, header, NLMSG_ALIGN(header->nlmsg_len));
	answer.length += NLMSG_ALIGN(header->nlmsg_len);
	nlmsg_free(message);
}

/* An index is never used again, so libibverbs forgets the devices of an earlier machine. */
static void list_devices(int type)
{
	for (unsigned int minor = 0; minor < DEVICE_MINORS; minor++) {
		const struct device *device = device_by_minor(minor);
		struct nl_msg *message;

		if (!device)
			continue;
		message = start_message(type, NLM_F_MULTI);
		nla_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX,
			    machine.boots * DEVICE_MINORS + minor);
		nla_put_string(message, RDMA_NLDEV_ATTR_DEV_NAME, device->name);
		nla_put_u8(message, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
		nla_put_u64(message, RDMA_NLDEV_ATTR_NODE_GUID, be64toh(device_guid(device)));
		nla_put_u32(message, RDMA_NLDEV_ATTR_PORT_INDEX, device->ports);
		finish_message(message);
	}
	finish_message(start_message(NLMSG_DONE, NLM_F_MULTI));
}

static bool describe_file(struct nlmsghdr *request)
{
	struct nlattr *index = nlmsg_find_attr(request, 0, RDMA_NLDEV_ATTR_DEV_INDEX);
	struct nlattr *kind = nlmsg_find_attr(request, 0, RDMA_NLDEV_ATTR_CHARDEV_TYPE);
	struct nl_msg *message;
	char name[16];

	if (!index || !kind || nla_strcmp(kind, "uverbs") != 0)
		return false;
	snprintf(name, sizeof(name), "uverbs%u", nla_get_u32(index) % DEVICE_MINORS);
	message = start_message(request->nlmsg_type, 0);
	nla_put_u64(message, RDMA_NLDEV_ATTR_CHARDEV, DEV_NULL);
	nla_put_u64(message, RDMA_NLDEV_ATTR_CHARDEV_ABI, MANA_UVERBS_ABI);
	nla_put_string(message, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	nla_put_u32(message, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, RDMA_DRIVER_MANA);
	finish_message(message);
	return true;
}

static bool prepare_answer(struct nlmsghdr *request)
{
	struct nl_msg *message;

	switch (RDMA_NL_GET_OP(request->nlmsg_type)) {
	case RDMA_NLDEV_CMD_GET:
		list_devices(request->nlmsg_type);
		return true;
	case RDMA_NLDEV_CMD_GET_CHARDEV:
		return describe_file(request);
	case RDMA_NLDEV_CMD_SYS_GET:
		message = start_message(request->nlmsg_type, 0);
		nla_put_u8(message, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
		finish_message(message);
		return true;
	default:
		return false;
	}
}

static int send_request(struct nl_sock *socket, struct nl_msg *request)
{
	bool known;

	machine_enter();
	answer.length = 0;
	known = prepare_answer(nlmsg_hdr(request));
	machine_leave();
	return known ? (int)nlmsg_hdr(request)->nlmsg_len : -NLE_OPNOTSUPP;
}

static int receive_answer(struct nl_sock *socket, struct sockaddr_nl *from, unsigned char **bytes,
			  struct ucred **credentials)
{
	size_t length = answer.length;

	if (!length)
		return 0;
	*bytes = malloc(length);
	if (!*bytes)
		return -NLE_NOMEM;
	memcpy(*bytes, answer.bytes, length);
	answer.length = 0;
	return (int)length;
}

__attribute__((visibility("default"))) int nl_connect(struct nl_sock *socket, int protocol)
{
	struct nl_cb *callbacks;

	if (protocol != NETLINK_RDMA) {
		neighbour_insist_on_own_lookup();
		return ((typeof(&nl_connect))dlsym(RTLD_NEXT, "nl_connect"))(socket, protocol);
	}

	callbacks = nl_socket_get_cb(socket);
	nl_cb_overwrite_send(callbacks, send_request);
	nl_cb_overwrite_recv(callbacks, receive_answer);
	nl_cb_put(callbacks);
	return 0;
}
