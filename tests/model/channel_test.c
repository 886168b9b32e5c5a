/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Bring-up and tear-down, as Linux does them: registers, the mailbox, the hardware channel. */
#include "port.h"

#define VECTOR 5
#define ESTABLISH 1
#define DESTROY 2
#define ANSWERED 0x80
#define LIST_DEVICES 0x03

struct channel {
	struct host *host;
	struct ring eq, cq, rq, sq;
	uint32_t key;
	uint64_t request, response;
};

static uint32_t ask_mailbox(struct host *host, const uint8_t body[28], uint32_t type)
{
	uint64_t mailbox = model_bar_read(host->model, 0x18, 8);

	for (size_t i = 0; body && i < 28; i += 4)
		model_bar_write(host->model, mailbox + i, get_le32(body + i), 4);
	model_bar_write(host->model, mailbox + 28, type, 4);
	return model_bar_read(host->model, mailbox + 28, 4);
}

static uint32_t expect_event(struct channel *channel, uint8_t type)
{
	const uint8_t *eqe = poll_eq(channel->host, &channel->eq);

	assert_non_null(eqe);
	assert_int_equal(eqe[12], type);
	if (channel->eq.id)
		ring_doorbell(channel->host, EQ_DOORBELL, channel->eq.id,
			      ARM | (PAGE / 16 + channel->eq.position) % (PAGE / 2));
	return get_le32(eqe);
}

static struct channel establish(struct host *host)
{
	struct channel channel = { .host = host };
	struct ring *rings[] = { &channel.eq, &channel.cq, &channel.rq, &channel.sq };
	uint32_t parameters[10];
	uint8_t body[28] = { 0 };

	for (size_t i = 0; i < COUNT_OF(rings); i++) {
		*rings[i] = allocate_ring(host, PAGE);
		put_le64(body + 6 * i, rings[i]->address / PAGE);
	}
	put_le16(body + 26, VECTOR);
	assert_int_equal(ask_mailbox(host, body, ESTABLISH), ESTABLISH | ANSWERED);
	channel.eq.id = expect_event(&channel, 129) & 0xffff;
	for (uint32_t key = 1; key < COUNT_OF(parameters); key++) {
		uint32_t data = expect_event(&channel, 130);

		assert_int_equal(data >> 24, key);
		parameters[key] = data & 0xffffff;
	}
	expect_event(&channel, 131);
	channel.cq.id = parameters[1];
	channel.rq.id = parameters[2];
	channel.sq.id = parameters[3];
	channel.key = parameters[9];
	channel.request = allocate(host, parameters[5]);
	channel.response = allocate(host, parameters[6]);
	return channel;
}

struct message {
	uint32_t code, device;
	uint32_t request_bytes, response_bytes;
};

static void send_message(struct channel *channel, struct message message)
{
	struct host *host = channel->host;
	struct request wqe = { .sges = { { channel->response, channel->key, PAGE } },
			       .sge_count = 1 };

	post(host, &channel->rq, &wqe);
	ring_doorbell(host, RQ_DOORBELL, channel->rq.id, channel->rq.position);
	PUT_WORDS(at(host, channel->request), 0, message.code, 0x770001, message.request_bytes, 0,
		  message.code, 3, message.response_bytes, message.device, 0xac71);
	wqe.oob_bytes = 24;
	wqe.sges[0] = (struct buffer){ channel->request, channel->key, message.request_bytes };
	post(host, &channel->sq, &wqe);
	ring_doorbell(host, SQ_DOORBELL, channel->sq.id, channel->sq.position);
}

/* Sends a command with a body of zeros, checks the response's header and returns its status. */
static uint32_t call(struct channel *channel, uint32_t code, uint32_t device, uint32_t wanted)
{
	struct host *host = channel->host;
	const uint32_t header[] = { 0, code, 0x770003, MIN(wanted, PAGE), device, 0xac71 };

	send_message(channel, (struct message){ code, device, 48, wanted });
	assert_int_equal(expect_event(channel, MODEL_EVENT_COMPLETION), channel->cq.id);
	assert_int_equal(get_le32(poll_cq(host, &channel->cq) + 60) << 7 >> 7,
			 1 << 24 | channel->sq.id);

	const uint8_t *cqe = poll_cq(host, &channel->cq);

	assert_int_equal(get_le32(cqe + 12), channel->rq.position - 32);
	assert_int_equal(get_le32(cqe + 24), MIN(wanted, PAGE));
	assert_memory_equal(at(host, channel->response), header, sizeof(header));
	ring_doorbell(host, CQ_DOORBELL, channel->cq.id,
		      ARM | (CQ_ENTRIES + channel->cq.position) % (8 * CQ_ENTRIES));
	return get_le32(at(host, channel->response + 24));
}

static void the_registers_place_the_doorbells_and_take_no_write(void **state)
{
	struct host *host = *state;

	assert_int_equal(model_bar_read(host->model, 0x08, 8), MODEL_DOORBELL_BASE);
	assert_int_equal(model_bar_read(host->model, 0x10, 4), PAGE);
	assert_int_equal(model_bar_read(host->model, UINT64_MAX - 3, 8), 0);
	model_bar_write(host->model, 0x08, 1, 8);
	expect_report(host, "bad-register", "8 bytes at 0x8");
	assert_int_equal(ask_mailbox(host, NULL, 5), 5 | ANSWERED | 0x100);
	expect_report(host, "bad-register", "request 5");
}

static void commands_are_answered_at_the_size_asked_for_many_laps(void **state)
{
	struct channel channel = establish(*state);
	static const uint32_t devices[] = { 2, 0, 2, 3, 0 };

	channel.host->interrupts[VECTOR] = 0;
	for (uint32_t i = 0; i < 300; i++) {
		assert_int_equal(call(&channel, LIST_DEVICES, 0, 52 + i), MODEL_STATUS_OK);
		assert_memory_equal(at(channel.host, channel.response + 32), devices,
				    sizeof(devices));
	}
	assert_int_equal(channel.host->interrupts[VECTOR], 300);
	assert_int_equal(call(&channel, 0x2000b, 2, 40), MODEL_STATUS_UNSUPPORTED);
}

static void an_adapter_without_rdma_has_only_ethernet(void **state)
{
	struct host *host = *state;

	RUN(host, LIST_DEVICES, 0);
	assert_int_equal(get_le32(host->response), 1);
	assert_int_equal(TRY(host, 0x30001, 0), MODEL_STATUS_UNSUPPORTED);
}

static void impossible_message_sizes_are_reported(void **state)
{
	struct channel channel = establish(*state);

	assert_int_equal(call(&channel, LIST_DEVICES, 0, PAGE + 1), MODEL_STATUS_INVALID);
	expect_report(channel.host, "bad-command", "response of 4097 bytes");
	send_message(&channel, (struct message){ LIST_DEVICES, 0, 39, 64 });
	expect_report(channel.host, "bad-command", "cannot have 39 bytes");
	assert_null(poll_cq(channel.host, &channel.cq));
}

static void each_link_change_is_announced_once(void **state)
{
	struct channel channel = establish(*state);

	model_set_link(channel.host->model, false);
	model_set_link(channel.host->model, false);
	assert_int_equal(expect_event(&channel, 133), 3 << 24);
	model_set_link(channel.host->model, true);
	assert_int_equal(expect_event(&channel, 133), 2 << 24);
	assert_null(poll_eq(channel.host, &channel.eq));
}

static void a_port_that_starts_without_a_link_is_told_so(void **state)
{
	struct host *host = *state;

	model_set_link(host->model, false);

	struct channel channel = establish(host);

	open_port(host, 0);
	assert_int_equal(expect_event(&channel, 133), 3 << 24);
}

static void a_tidy_driver_leaks_nothing(void **state)
{
	struct channel channel = establish(*state);

	assert_int_equal(call(&channel, REGISTER_DEVICE, 2, 44), MODEL_STATUS_OK);
	assert_int_equal(call(&channel, REGISTER_DEVICE, 2, 44), MODEL_STATUS_INVALID);
	expect_report(channel.host, "bad-command", "registered already");
	assert_int_equal(call(&channel, DEREGISTER_DEVICE, 2, 32), MODEL_STATUS_OK);
	assert_int_equal(ask_mailbox(channel.host, NULL, DESTROY), DESTROY | ANSWERED);
	assert_int_equal(channel.host->report_count, 0);
}

static void only_arms_of_its_cq_and_eq_may_follow_the_channels_close(void **state)
{
	struct channel channel = establish(*state);
	struct host *host = channel.host;

	ask_mailbox(host, NULL, DESTROY);
	ring_doorbell(host, CQ_DOORBELL, channel.cq.id, ARM);
	ring_doorbell(host, EQ_DOORBELL, channel.eq.id, ARM);
	assert_int_equal(host->report_count, 0);

	ring_doorbell(host, CQ_DOORBELL, channel.cq.id + 1, ARM);
	expect_report(host, "bad-doorbell", "names no queue");
	ring_doorbell(host, SQ_DOORBELL, channel.sq.id, 0);
	expect_report(host, "bad-doorbell", "names no queue");
	ring_doorbell(host, CQ_DOORBELL, channel.cq.id, 0);
	expect_report(host, "bad-doorbell", "names no queue");

	model_reset(host->model);
	ring_doorbell(host, EQ_DOORBELL, channel.eq.id, ARM);
	expect_report(host, "bad-doorbell", "names no queue");
}

static void what_outlives_the_channel_is_reported_as_leaked(void **state)
{
	struct channel channel = establish(*state);
	struct host *host = channel.host;

	call(&channel, REGISTER_DEVICE, 2, 44);
	host->eq_id = 0xffff;

	struct port port = open_port(host, 0);

	open_queue(&port, RQ);
	create_region(host, MEMORY_BASE, PAGE);
	ask_mailbox(host, NULL, DESTROY);
	expect_report(host, "leak", "registered device 0x2 was never destroyed");
	expect_report(host, "leak", "PD 0x10000");
	expect_report(host, "leak", "MR 0x100");
	expect_report(host, "leak", "Ethernet RQ");
	expect_report(host, "leak", "DMA region");
	assert_int_equal(model_live_objects(host->model, NULL, NULL), 0);
}

static void a_reset_forgets_all_in_silence_and_the_adapter_starts_again(void **state)
{
	struct channel channel = establish(*state);
	struct named pd = create_pd(channel.host, 0);

	model_reset(channel.host->model);
	channel = establish(*state);
	assert_int_equal(call(&channel, CREATE_PD, 0, 48), MODEL_STATUS_OK);
	EXPECT_REFUSAL(channel.host, "no PD", DESTROY_PD, WIDE(pd.handle));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(the_registers_place_the_doorbells_and_take_no_write),
		HOST_TEST(commands_are_answered_at_the_size_asked_for_many_laps),
		HOST_TEST_WITH(an_adapter_without_rdma_has_only_ethernet, "rdma=no"),
		HOST_TEST(impossible_message_sizes_are_reported),
		HOST_TEST(each_link_change_is_announced_once),
		HOST_TEST(a_port_that_starts_without_a_link_is_told_so),
		HOST_TEST(a_tidy_driver_leaks_nothing),
		HOST_TEST(only_arms_of_its_cq_and_eq_may_follow_the_channels_close),
		HOST_TEST(what_outlives_the_channel_is_reported_as_leaked),
		HOST_TEST(a_reset_forgets_all_in_silence_and_the_adapter_starts_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
