// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_rereg_mr, which registers anew and only then lets go of the old MR */
#include "support/connection.h"

static int change_access(struct ibv_mr *mr, int access)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

/* To the address `to` of the peer's MR. A success must put the bytes at `lands_at`. */
static void expect_write(struct endpoint *client, uint32_t rkey, uint64_t to, const void *lands_at)
{
	enum ibv_wc_status refusal = has_error_cqes() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR;
	static uint64_t seed;
	struct ibv_send_wr *bad;
	struct send_wr send;

	fill_randomly(client->buffer, 64, ++seed << 32);
	build_send(&send, client, REQUEST(.opcode = IBV_WR_RDMA_WRITE));
	send.wr.wr.rdma.rkey = rkey;
	send.wr.wr.rdma.remote_addr = to;
	assert_int_equal(ibv_post_send(client->qp, &send.wr, &bad), 0);
	expect_wc(client->send_cq, 0, lands_at ? IBV_WC_SUCCESS : refusal);
	if (lands_at)
		assert_memory_equal(lands_at, client->buffer, 64);
	else
		reset_and_reconnect(client);
}

static void rights_are_taken_and_given(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_mr *mr = client->peer->mr;
	uint32_t old_key = mr->rkey;
	void *start = mr->addr;

	assert_int_equal(change_access(mr, IBV_ACCESS_LOCAL_WRITE), 0);
	assert_ptr_equal(mr->addr, start);
	expect_traffic(client);
	expect_write(client, mr->rkey, (uintptr_t)start, NULL);
	expect_write(client, old_key, (uintptr_t)start, NULL);
	assert_int_equal(change_access(mr, ALL_ACCESS), 0);
	expect_write(client, mr->rkey, (uintptr_t)start, start);
}

static void an_mr_moves_and_keeps_its_rights(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_mr *mr = client->peer->mr;
	uint64_t pinned = standin_pinned_bytes();
	size_t bytes = mr->length;
	uint8_t *elsewhere = allocate(bytes);

	assert_int_equal(
		ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, elsewhere, bytes, 0), 0);
	assert_int_equal(standin_pinned_bytes(), pinned);
	expect_write(client, mr->rkey, (uintptr_t)elsewhere, elsewhere);
	expect_write(client, mr->rkey, (uintptr_t)client->peer->buffer, NULL);
	destroy(mr);
}

static void an_mr_changes_its_pd(void **state)
{
	struct endpoint *client = connect_pair(), *server = client->peer;
	struct ibv_pd *first = own(ibv_alloc_pd(server->context));
	struct ibv_mr *mr = own(ibv_reg_mr(first, server->buffer, 64, ALL_ACCESS));

	expect_write(client, mr->rkey, (uintptr_t)server->buffer, NULL);
	assert_int_equal(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, server->pd, NULL, 0, 0), 0);
	destroy(first);
	expect_write(client, mr->rkey, (uintptr_t)server->buffer, server->buffer);
}

static void an_iova_stays_while_the_memory_does(void **state)
{
	struct endpoint *client = connect_pair(), *server = client->peer;
	uint8_t *start = server->buffer + 128;
	struct ibv_mr *mr = own(ibv_reg_mr_iova(server->pd, start, 64, 0x100080, 0));

	assert_int_equal(change_access(mr, ALL_ACCESS), 0);
	expect_write(client, mr->rkey, 0x100080, start);
}

static void an_mr_can_stop_being_zero_based(void **state)
{
	struct endpoint *client = connect_pair(), *server = client->peer;
	struct ibv_mr *mr = ibv_reg_mr(server->pd, server->buffer, 64, IBV_ACCESS_ZERO_BASED);

	skip_if(!mr, "the kernel has no zero-based MRs");
	assert_int_equal(change_access(own(mr), ALL_ACCESS), 0);
	expect_write(client, mr->rkey, (uintptr_t)server->buffer, server->buffer);
}

/* The provider looks at the key of an inline send that it does not copy. */
static void the_new_key_serves_local_requests(void **state)
{
	struct endpoint *client = connect_pair();

	assert_int_equal(change_access(client->mr, IBV_ACCESS_LOCAL_WRITE), 0);
	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .length = 8192,
		  .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	expect_success(client->send_cq, 0);
	assert_memory_equal(client->peer->buffer, client->buffer, 8192);
}

#define expect_failure(client, call, error)                                    \
	do {                                                                   \
		const struct ibv_mr *now = (client)->peer->mr, old = *now;     \
		unsigned int objects = standin_objects();                      \
                                                                               \
		assert_int_equal(call, IBV_REREG_MR_ERR_CMD);                  \
		assert_int_equal(errno, error);                                \
		assert_int_equal(standin_objects(), objects);                  \
		assert_memory_equal(now, &old, sizeof(old));                   \
		expect_write(client, old.rkey, (uintptr_t)old.addr, old.addr); \
	} while (0)

static void a_failure_leaves_the_old_mr_usable(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_mr *mr = client->peer->mr;

	expect_failure(client, change_access(mr, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect_failure(client, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, NULL, NULL, 0, 0), EINVAL);
	expect_failure(client, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, client->pd, NULL, 0, 0),
		       EINVAL);
	for (unsigned int command = 1; command <= 2; command++) {
		standin_fail_command(command, ENOSR);
		expect_failure(client, change_access(mr, 0), ENOSR);
	}
	standin_limit_locked_memory(standin_pinned_bytes());
	expect_failure(client, change_access(mr, 0), ENOMEM);
}

static void an_mr_of_device_memory_is_refused(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_dm *dm =
		ibv_alloc_dm(pd->context, &(struct ibv_alloc_dm_attr){ .length = 4096 });
	struct ibv_mr *mr;

	skip_if(!dm, "the kernel has no device memory");
	own(dm);
	mr = own(ibv_reg_dm_mr(pd, dm, 0, 4096, IBV_ACCESS_ZERO_BASED));
	assert_int_equal(change_access(mr, ALL_ACCESS | IBV_ACCESS_ZERO_BASED),
			 IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EOPNOTSUPP);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(rights_are_taken_and_given),
		TEST(an_mr_moves_and_keeps_its_rights),
		TEST(an_mr_changes_its_pd),
		TEST(an_iova_stays_while_the_memory_does),
		TEST(an_mr_can_stop_being_zero_based),
		TEST(the_new_key_serves_local_requests),
		TEST(a_failure_leaves_the_old_mr_usable),
		TEST(an_mr_of_device_memory_is_refused),
	};

	return RUN(tests, argv);
}
