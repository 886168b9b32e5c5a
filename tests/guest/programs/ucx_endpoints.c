// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * ucx_endpoints server|client COUNT
 *
 * The client opens COUNT UCX endpoints in turn, sends a message on each, and closes it. The server
 * checks every word. Each prints the memory that it gained after the first. The two meet through
 * files in their working directory.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define WORDS 1250

struct memory {
	long resident, pinned;
};

static const ucp_request_param_t plain;
static ucp_worker_h worker;
static uint32_t message[WORDS];

static void check(ucs_status_t status, const char *action)
{
	if (status != UCS_OK)
		errx(EXIT_FAILURE, "%s: %s", action, ucs_status_string(status));
}

static void await(ucs_status_ptr_t request, const char *action)
{
	if (!UCS_PTR_IS_PTR(request)) {
		check(UCS_PTR_STATUS(request), action);
		return;
	}
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	check(ucp_request_check_status(request), action);
	ucp_request_free(request);
}

static struct memory kib_in_use(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	struct memory memory = {};
	char line[256];

	if (!status)
		err(EXIT_FAILURE, "/proc/self/status");
	while (fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "VmRSS:", 6))
			memory.resident = strtol(line + 6, NULL, 10);
		if (!strncmp(line, "VmPin:", 6))
			memory.pinned = strtol(line + 6, NULL, 10);
	}
	fclose(status);
	return memory;
}

static void publish(const char *name, const void *bytes, size_t length)
{
	FILE *file = fopen("draft", "w");

	if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) ||
	    rename("draft", name))
		err(EXIT_FAILURE, "%s", name);
}

static void await_file(const char *name, void *bytes, size_t room)
{
	FILE *file;

	while (!(file = fopen(name, "r"))) {
		ucp_worker_progress(worker);
		usleep(1000);
	}
	if (!fread(bytes, 1, room, file))
		errx(EXIT_FAILURE, "%s is empty", name);
	fclose(file);
}

static uint32_t word_of(int round, int index)
{
	return (index + 1U) * 2654435761U + round;
}

static void send_on_a_new_endpoint(const void *address, int round)
{
	ucp_ep_params_t params = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
				   .address = address };
	ucp_ep_h endpoint;

	for (int i = 0; i < WORDS; i++)
		message[i] = word_of(round, i);
	check(ucp_ep_create(worker, &params, &endpoint), "opening an endpoint");
	await(ucp_tag_send_nbx(endpoint, message, sizeof(message), round, &plain), "sending");
	await(ucp_ep_close_nbx(endpoint, &plain), "closing an endpoint");
}

static void receive(int round)
{
	await(ucp_tag_recv_nbx(worker, message, sizeof(message), round, UINT64_MAX, &plain),
	      "receiving");
	for (int i = 0; i < WORDS; i++)
		if (message[i] != word_of(round, i))
			errx(EXIT_FAILURE, "message %d: word %d is wrong", round, i);
}

int main(int argc, char **argv)
{
	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				.features = UCP_FEATURE_TAG };
	ucp_worker_attr_t own = { .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS };
	struct memory first = {}, last;
	static char address[4096];
	ucp_context_h context;
	int is_server, count;

	if (argc != 3)
		errx(EXIT_FAILURE, "usage: ucx_endpoints server|client COUNT");
	is_server = !strcmp(argv[1], "server");
	count = strtol(argv[2], NULL, 10);
	check(ucp_init(&params, NULL, &context), "starting UCX");
	check(ucp_worker_create(context, &(ucp_worker_params_t){}, &worker), "making a worker");
	check(ucp_worker_query(worker, &own), "asking for the worker's address");
	if (is_server)
		publish("address", own.address, own.address_length);
	else
		await_file("address", address, sizeof(address));

	for (int round = 0; round < count; round++) {
		if (is_server)
			receive(round);
		else
			send_on_a_new_endpoint(address, round);
		if (!round)
			first = kib_in_use();
	}
	last = kib_in_use();
	printf("%d endpoints moved %zu bytes, and left %ld KiB resident and %ld KiB pinned\n",
	       count, count * sizeof(message), last.resident - first.resident,
	       last.pinned - first.pinned);

	/* The client's last close needs the server's answer. */
	if (is_server)
		await_file("done", address, 1);
	else
		publish("done", "\n", 1);
	ucp_worker_release_address(worker, own.address);
	ucp_worker_destroy(worker);
	ucp_cleanup(context);
	return 0;
}
