// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A program to be inspected: subject MODE COUNT [PROVIDER]
 *
 * It makes COUNT connections, prints the first client's QP number, and runs until its input ends.
 * In the mode "idle" they have receives, and in "stuck" sends. In "churn" it keeps sending, and
 * making and destroying them. "orphan" is idle, in a second thread, and the first one ends.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/connection.h"

static pthread_t first_thread;

static struct endpoint *open_endpoint(const char *device)
{
	struct endpoint *endpoint = prepare_endpoint(own(try_open(device)), QP_OPTIONS());

	add_qp(endpoint);
	return endpoint;
}

static void churn(const struct endpoint *first)
{
	struct endpoint *client = connect_siblings(first);

	destroy(create_cq(first->context, 1));
	for (int i = 0; i < 20; i++)
		expect_traffic(first);
	destroy(client->qp);
	destroy(client->peer->qp);
}

static void announce(const struct endpoint *first)
{
	printf("%u\n", first ? first->qp->qp_num : 0);
	fflush(stdout);
}

static _Noreturn void await_end(void)
{
	getchar();
	_exit(0);
}

static void *outlive_first_thread(void *first)
{
	pthread_join(first_thread, NULL);
	announce(first);
	await_end();
}

int main(int argc, char **argv)
{
	struct pollfd input = { .events = POLLIN };
	long count = strtol(argv[2], NULL, 10);
	struct endpoint *first = NULL;
	pthread_t thread;

	/* Where Yama lets only ancestors look */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (argc > 3)
		assert_non_null(dlopen(argv[3], RTLD_NOW));
	standin_hold(true);
	for (long i = 0; i < count; i++) {
		struct endpoint *client = first ? connect_siblings(first) : open_endpoint("mana_0");

		if (!first) {
			first = client;
			connect_endpoints(first, open_endpoint("mana_1"));
		}
		if (!strcmp(argv[1], "stuck"))
			post_send(client, .wr_id = 0x8000000000000001 + i);
		else if (strcmp(argv[1], "churn") != 0)
			post_recvs(client->peer, 4);
	}
	if (!strcmp(argv[1], "orphan")) {
		first_thread = pthread_self();
		assert_int_equal(pthread_create(&thread, NULL, outlive_first_thread, first), 0);
		pthread_exit(NULL);
	}
	announce(first);
	while (first && !strcmp(argv[1], "churn") && !poll(&input, 1, 0))
		churn(first);
	await_end();
}
