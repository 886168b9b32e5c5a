// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Prints what the kernel answers, on the first adapter, to the requests in which releases of
 * mana_ib differ. The adapter's netdev must be down. With the argument "fault", it asks only what
 * the stand-in cannot answer.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rdma/ib_user_ioctl_verbs.h>

#include "uverbs_call.h"

#define PAGE 4096
#define CQ_ENTRIES 64
#define CQ_FOR_RNIC 1
#define CQ_UNKNOWN_FLAG 2
#define NO_ID UINT32_MAX
#define TRAILER_BYTES 16
#define UNTOUCHED 0xa5a5a5a5
#define CONTEXT_OFFERS_UD (1u << 30)
#define QP_TYPE_GSI 1
#define NOT_MAPPED PAGE

static struct ibv_context *context;

static int say(const char *question, int error)
{
	printf("%s %s: %s\n", context->device->name, question,
	       error ? strerrorname_np(error) : "yes");
	return error;
}

static void say_number(const char *name, uint64_t number)
{
	printf("%s %s: %lu\n", context->device->name, name, number);
}

#define SAY_FIELD(structure, field) say_number(#field, (structure).field)

static uint64_t new_pages(size_t count)
{
	void *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	return (uintptr_t)pages;
}

static uint64_t pinned_bytes(void)
{
	uint64_t (*on_the_standin)(void) = dlsym(RTLD_DEFAULT, "standin_pinned_bytes");
	char line[256] = "";
	FILE *status;

	if (on_the_standin)
		return on_the_standin();
	status = fopen("/proc/self/status", "r");
	while (strncmp(line, "VmPin:", strlen("VmPin:")) != 0)
		if (!status || !fgets(line, sizeof(line), status))
			errx(1, "found no VmPin");
	fclose(status);
	return 1024 * strtoull(line + strlen("VmPin:"), NULL, 10);
}

/* A context is started once, so this asks of another. */
static void describe_context(void)
{
	struct call call = CALL(DEVICE, GET_CONTEXT);
	struct ibv_context other;
	uint64_t features = 0;
	char path[128];

	snprintf(path, sizeof(path), "/dev/infiniband/%s", context->device->dev_name);
	other.cmd_fd = open(path, O_RDWR);
	add_output(&call, UVERBS_ATTR_UHW_OUT, &features, sizeof(features));
	if (say("start a context", make_call(&other, &call)))
		exit(1);
	say_number("offers UD", !!(features & CONTEXT_OFFERS_UD));
	close(other.cmd_fd);
}

static void describe_device(void)
{
	struct ib_uverbs_ex_query_device request = { 0 };
	struct ib_uverbs_ex_query_device_resp device;
	struct ib_uverbs_query_port_resp_ex port;
	struct call call =
		write_call(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE,
			   &request, sizeof(request), &device, sizeof(device));

	if (say("query the device", make_call(context, &call)))
		exit(1);
	SAY_FIELD(device.base, vendor_id);
	SAY_FIELD(device.base, vendor_part_id);
	SAY_FIELD(device.base, device_cap_flags);
	SAY_FIELD(device.base, max_qp_wr);
	SAY_FIELD(device.base, max_cqe);
	SAY_FIELD(device.base, max_sge);
	SAY_FIELD(device.base, max_qp_rd_atom);
	SAY_FIELD(device.base, max_qp_init_rd_atom);
	SAY_FIELD(device.base, max_mw);
	SAY_FIELD(device, max_dm_size);
	SAY_FIELD(device, raw_packet_caps);

	call = CALL(DEVICE, QUERY_PORT);
	add_number(&call, UVERBS_ATTR_QUERY_PORT_PORT_NUM, 1, sizeof(uint64_t));
	add_output(&call, UVERBS_ATTR_QUERY_PORT_RESP, &port, sizeof(port));
	if (say("query the port", make_call(context, &call)))
		exit(1);
	SAY_FIELD(port.legacy_resp, gid_tbl_len);
	SAY_FIELD(port.legacy_resp, max_msg_sz);
	SAY_FIELD(port.legacy_resp, port_cap_flags);
	SAY_FIELD(port.legacy_resp, flags);
}

static uint32_t alloc_pd(void)
{
	struct ib_uverbs_alloc_pd request = { 0 };
	struct ib_uverbs_alloc_pd_resp response;
	uint32_t reply[2] = { UNTOUCHED };
	struct call call = write_call(IB_USER_VERBS_CMD_ALLOC_PD, &request, sizeof(request),
				      &response, sizeof(response));

	add_output(&call, UVERBS_ATTR_UHW_OUT, reply, sizeof(reply));
	if (say("PD", make_call(context, &call)))
		exit(1);
	say_number("tells a PD's number", reply[0] != UNTOUCHED);
	return response.pd_handle;
}

static void try_mr(const char *question, uint32_t pd, uint64_t offset, uint32_t access)
{
	uint64_t start = new_pages(2) + offset;
	struct ib_uverbs_reg_mr request = { .start = start,
					    .length = 2,
					    .hca_va = start,
					    .pd_handle = pd,
					    .access_flags = IBV_ACCESS_LOCAL_WRITE | access };
	struct ib_uverbs_reg_mr_resp response;
	struct call call = write_call(IB_USER_VERBS_CMD_REG_MR, &request, sizeof(request),
				      &response, sizeof(response));

	say(question, make_call(context, &call));
}

static void try_memory(uint32_t pd)
{
	struct ib_uverbs_alloc_mw request = { .pd_handle = pd, .mw_type = IBV_MW_TYPE_1 };
	struct ib_uverbs_alloc_mw_resp response;
	struct call call = write_call(IB_USER_VERBS_CMD_ALLOC_MW, &request, sizeof(request),
				      &response, sizeof(response));

	say("window", make_call(context, &call));
	call = CALL(DM, DM_ALLOC);
	add_handle(&call, UVERBS_ATTR_ALLOC_DM_HANDLE, 0);
	add_number(&call, UVERBS_ATTR_ALLOC_DM_LENGTH, PAGE, sizeof(uint64_t));
	add_number(&call, UVERBS_ATTR_ALLOC_DM_ALIGNMENT, 0, sizeof(uint32_t));
	say("device memory", make_call(context, &call));
	try_mr("MR across two pages", pd, PAGE - 1, 0);
	try_mr("MR for atomics", pd, 0, IBV_ACCESS_REMOTE_ATOMIC);
	try_mr("MR for windows", pd, 0, IBV_ACCESS_MW_BIND);
	try_mr("zero-based MR", pd, 0, IBV_ACCESS_ZERO_BASED);
}

/* Returns the handle, or NO_ID. */
static uint32_t try_cq(const char *question, uint64_t flags, uint64_t unknown_word)
{
	uint64_t payload[] = { new_pages(1), flags, unknown_word };
	uint32_t reply[3] = { NO_ID, 0, UNTOUCHED };
	struct call call = cq_call(CQ_ENTRIES, NULL);

	add_input(&call, UVERBS_ATTR_UHW_IN, payload, sizeof(payload));
	add_output(&call, UVERBS_ATTR_UHW_OUT, reply, sizeof(reply));
	if (say(question, make_call(context, &call)))
		return NO_ID;
	say_number("that CQ has an id", reply[0] != NO_ID);
	say_number("the rest of its response is zeroed", !reply[2]);
	return call.attrs[0].data;
}

static void try_qp(const char *question, enum ibv_qp_type type, uint32_t pd, uint32_t cq,
		   const uint64_t *payload, uint16_t payload_bytes)
{
	struct call call = qp_call(type, pd, cq, cq);
	uint32_t reply[4];

	add_input(&call, UVERBS_ATTR_UHW_IN, payload, payload_bytes);
	add_output(&call, UVERBS_ATTR_UHW_OUT, reply, sizeof(reply));
	say(question, make_call(context, &call));
}

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define TRY_QP(question, type, pd, cq, ...)                                   \
	try_qp(question, IBV_QPT_##type, pd, cq, (uint64_t[]){ __VA_ARGS__ }, \
	       sizeof((uint64_t[]){ __VA_ARGS__ }))

static void try_rdma_qps(uint32_t pd, uint32_t cq)
{
	TRY_QP("RC", RC, pd, cq, new_pages(2), new_pages(1), new_pages(1), new_pages(1),
	       PAIR(PAGE + TRAILER_BYTES, PAGE), PAIR(PAGE, PAGE));
	TRY_QP("UC", UC, pd, cq, new_pages(1), new_pages(1), new_pages(1), PAIR(PAGE, PAGE),
	       PAIR(PAGE, 0));
	TRY_QP("UC with an unknown flag", UC, pd, cq, 0, 0, 0, 0, PAIR(0, 1));
}

struct ud_payload {
	uint64_t rings[2];
	uint32_t bytes[2], mask, reserved;
	uint64_t unknown_word;
};

struct ud_question {
	const char *text;
	/* Each is what differs from a good request. */
	uint32_t type, flags, payload_bytes, rq_offset;
	uint64_t rq;
	void *reply;
	struct ud_payload payload;
};

static const struct ud_question ud_questions[] = {
	{ .text = "UD" },
	{ .text = "UD that signals all sends", .flags = IB_UVERBS_QP_CREATE_SQ_SIG_ALL },
	{ .text = "UD with a create flag", .flags = IB_UVERBS_QP_CREATE_BLOCK_MULTICAST_LOOPBACK },
	{ .text = "UD with a short payload",
	  .payload_bytes = offsetof(struct ud_payload, reserved) },
	{ .text = "UD with a longer payload", .payload.unknown_word = 1 },
	{ .text = "UD with an unknown flag", .payload.mask = 1 },
	{ .text = "UD with a reserved bit", .payload.reserved = 1 },
	{ .text = "UD with a small SQ", .payload.bytes[0] = PAGE / 2 },
	{ .text = "UD with an RQ of three pages", .payload.bytes[1] = 3 * PAGE },
	{ .text = "UD with a misaligned RQ", .rq_offset = 64 },
	{ .text = "UD with an unmapped RQ", .rq = NOT_MAPPED },
	{ .text = "UD with an RQ too large for the firmware", .payload.bytes[1] = 1024 * PAGE },
	{ .text = "GSI", .type = QP_TYPE_GSI },
};

static void ask_for_ud(const struct ud_question *question, uint32_t pd, uint32_t cq)
{
	struct call call = qp_call(question->type ?: IBV_QPT_UD, pd, cq, cq);
	uint32_t reply[3] = { NO_ID, NO_ID, UNTOUCHED };
	struct ud_payload payload = question->payload;
	uint64_t pinned_before = pinned_bytes();

	for (int i = 0; i < 2; i++) {
		payload.bytes[i] = payload.bytes[i] ?: PAGE;
		payload.rings[i] = new_pages(payload.bytes[i] / PAGE + 1);
	}
	payload.rings[1] = question->rq ?: payload.rings[1] + question->rq_offset;
	if (question->flags)
		add_number(&call, UVERBS_ATTR_CREATE_QP_FLAGS, question->flags, sizeof(uint32_t));
	add_input(&call, UVERBS_ATTR_UHW_IN, &payload, question->payload_bytes ?: sizeof(payload));
	add_output(&call, UVERBS_ATTR_UHW_OUT, question->reply ?: reply, sizeof(reply));
	if (!say(question->text, make_call(context, &call)))
		say_number("it has two ids and no more",
			   reply[0] != NO_ID && reply[1] != NO_ID && !reply[2]);
	printf("%s %s pins: %lu\n", context->device->name, question->text,
	       pinned_bytes() - pinned_before);
}

static void question_device(void)
{
	uint64_t pinned_before = pinned_bytes();
	uint32_t pd, cq;

	describe_context();
	describe_device();
	pd = alloc_pd();
	try_memory(pd);
	try_cq("CQ with an unknown flag", CQ_UNKNOWN_FLAG, 0);
	try_cq("CQ with a longer payload", 0, 1);
	cq = try_cq("CQ for the RNIC", CQ_FOR_RNIC, 0);
	if (cq != NO_ID)
		try_rdma_qps(pd, cq);
	cq = try_cq("CQ for Ethernet", 0, 0);
	try_rdma_qps(pd, cq);
	for (size_t i = 0; i < sizeof(ud_questions) / sizeof(ud_questions[0]); i++)
		ask_for_ud(&ud_questions[i], pd, cq);
	TRY_QP("raw QP", RAW_PACKET, pd, cq, new_pages(1), PAIR(PAGE, 1));
	cq = try_cq("CQ for Ethernet", 0, 0);
	TRY_QP("raw QP of a second PD", RAW_PACKET, alloc_pd(), cq, new_pages(1), PAIR(PAGE, 1));
	say_number("pinned bytes", pinned_bytes() - pinned_before);
}

/* The last step of a creation fails, so all of the others must be undone. */
static void fault_in_the_response(void)
{
	const struct ud_question question = { .text = "UD with an unmapped response",
					      .reply = (void *)NOT_MAPPED };
	uint32_t pd = alloc_pd();

	ask_for_ud(&question, pd, try_cq("CQ", 0, 0));
}

int main(int argc, char **argv)
{
	bool faults = argc > 1 && !strcmp(argv[1], "fault");
	static const char *const names[] = { "mana_0", "manae_0" };
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (size_t n = 0; n < sizeof(names) / sizeof(names[0]); n++) {
		for (size_t i = 0; devices && devices[i]; i++) {
			if (strcmp(devices[i]->name, names[n]) != 0)
				continue;
			context = ibv_open_device(devices[i]);
			if (!context)
				err(1, "%s", names[n]);
			(faults ? fault_in_the_response : question_device)();
			ibv_close_device(context);
		}
	}
	return 0;
}
