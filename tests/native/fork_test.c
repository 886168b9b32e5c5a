// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A process that forks. */
#include "support/connection.h"

static void scribble(void *argument)
{
	const struct endpoint *endpoint = argument;

	memset(endpoint->buffer, 0, endpoint->options.buffer_bytes);
	/* The provider's memory is in the same heap, which must all still be there. */
	for (size_t size = 16; size <= 1 << 20; size *= 2)
		allocate(size);
}

static void requests_in_flight_complete_after_a_child_has_come_and_gone(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64);

	post_recvs(client->peer, 2);
	post_send(client, .wr_id = 0);
	post_send(client, .wr_id = 1, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	assert_int_equal(run_child(scribble, client), 0);
	expect_run(client->send_cq, 0, 2, IBV_WC_SUCCESS);
	expect_run(client->peer->recv_cq, 0, 2, IBV_WC_SUCCESS);
	assert_memory_equal(client->peer->buffer, client->buffer, 64);
	expect_traffic(client);
}

static void use_a_new_connection(void *unused)
{
	expect_traffic(connect_pair());
}

static void a_child_can_open_the_device_for_itself(void **state)
{
	struct endpoint *client = connect_pair();

	assert_int_equal(run_child(use_a_new_connection, NULL), 0);
	expect_traffic(client);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(requests_in_flight_complete_after_a_child_has_come_and_gone),
		TEST(a_child_can_open_the_device_for_itself),
	};

	return RUN(tests, argv);
}
