// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the provider says through libibverbs' log. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/connection.h"

static int log_file;

/* libibverbs reads its environment once, at the first verb. */
static __attribute__((constructor)) void log_errors_to_memory(void)
{
	char path[32];

	log_file = memfd_create("log", MFD_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", log_file);
	setenv("VERBS_LOG_FILE", path, true);
	setenv("VERBS_LOG_LEVEL", "1", true);
}

static const char *take_log(void)
{
	static char text[4096];
	ssize_t length;

	fflush(NULL);
	length = read(log_file, text, sizeof(text) - 1);
	assert_true(length >= 0);
	text[length] = '\0';
	return text;
}

static void work_that_succeeds_is_silent(void **state)
{
	expect_traffic(connect_pair());
	assert_string_equal(take_log(), "");
}

static void a_refusal_is_explained_with_the_value_that_caused_it(void **state)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = 2049));
	struct ibv_qp_init_attr attr = qp_init_attr(endpoint);

	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EINVAL);
	assert_non_null(strstr(take_log(), "2048"));
}

/* Programs written for InfiniBand do this, and the kernel's refusal gives no reason. */
static void a_path_without_a_gid_is_explained(void **state)
{
	struct endpoint *endpoint = create_endpoint(0);
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_1024,
		.ah_attr = { .dlid = 1, .port_num = 1 },
	};
	int mask = required_qp_mask(IBV_QPT_RC, IBV_QPS_RTR);

	move_to_state(endpoint, IBV_QPS_INIT);
	assert_int_equal(ibv_modify_qp(endpoint->qp, &attr, mask), EINVAL);
	assert_non_null(strstr(take_log(), "needs a GID"));
}

static void a_warning_comes_only_for_a_qp_that_can_fill_the_largest_ring(void **state)
{
	set("max-cq-entries", "2048");
	create_endpoint(0, .one_cq = true, .cq_entries = 2048, .recv_wr = 1024);
	assert_string_equal(take_log(), "");
	create_endpoint(0, .one_cq = true, .cq_entries = 2048, .recv_wr = 2048);
	assert_non_null(strstr(take_log(), "overruns"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(work_that_succeeds_is_silent),
		TEST(a_refusal_is_explained_with_the_value_that_caused_it),
		TEST(a_path_without_a_gid_is_explained),
		TEST(a_warning_comes_only_for_a_qp_that_can_fill_the_largest_ring),
	};

	return RUN(tests, argv);
}
