// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS_WITHOUT_TIME 4
#define ROUNDS_WITH_TIME 100

/* Stock's file is libmana.so.1.0.* or libmana.so.1.1.*. */
static char expected_provider[PATH_MAX] = "/libmana.so.1.100.";

static struct owned {
	enum owned_kind kind;
	void *object;
} * owned;
static size_t owned_count;

/* ibv_dontfork_range() sets this flag of libibverbs, always to 1, without a lock. */
const char *__tsan_default_suppressions(void)
{
	return "race:^too_late$\n";
}

int set_up_machine(void **state)
{
	standin_reset();
	apply_switch();
	standin_hold(true);
	return 0;
}

int check_machine(void **state)
{
	unsigned int failed_destroys = 0;
	char violation[512];

	standin_fail_command(0, 0);
	while (owned_count) {
		if (try_destroy(owned[owned_count - 1].object)) {
			failed_destroys++;
			owned_count--;
		}
	}
	assert_int_equal(failed_destroys, 0);
	if (standin_take_violations(violation, sizeof(violation)))
		fail_msg("the referee says: %s", violation);
	assert_int_equal(standin_objects(), 0);
	assert_int_equal(standin_leaks(), 0);
	return 0;
}

void set(const char *name, const char *value)
{
	const char *problem = standin_set(name, value);

	if (problem)
		fail_msg("cannot set %s to %s: %s", name, value, problem);
}

bool setting_is(const char *name, const char *value)
{
	const char *current = standin_get(name);

	if (!current)
		fail_msg("there is no setting %s", name);
	return current && !strcmp(current, value);
}

void skip_if(bool condition, const char *reason)
{
	if (!condition)
		return;
	print_message("Skipped: %s.\n", reason);
	skip();
}

void expect_violation(const char *rule)
{
	char first[512];

	assert_true(standin_take_violations(first, sizeof(first)));
	first[strcspn(first, ":")] = '\0';
	assert_string_equal(first, rule);
}

void *own_as(enum owned_kind kind, void *object, const char *origin)
{
	static size_t capacity;

	if (!object)
		fail_msg("%s: %s", origin, strerror(errno));
	if (owned_count == capacity) {
		capacity = 2 * capacity + 64;
		owned = reallocarray(owned, capacity, sizeof(*owned));
		if (!owned)
			abort();
	}
	owned[owned_count++] = (struct owned){ kind, object };
	return object;
}

void *allocate(size_t bytes)
{
	void *memory = NULL;

	errno = posix_memalign(&memory, getpagesize(), bytes);
	return memset(own_as(OWNED_MEMORY, memory, "posix_memalign"), 0, bytes);
}

static int call_destroy(enum owned_kind kind, void *object)
{
	switch (kind) {
	case OWNED_CONTEXT:
		return ibv_close_device(object);
	case OWNED_PD:
		return ibv_dealloc_pd(object);
	case OWNED_TD:
		return ibv_dealloc_td(object);
	case OWNED_MR:
		return ibv_dereg_mr(object);
	case OWNED_MW:
		return ibv_dealloc_mw(object);
	case OWNED_DM:
		return ibv_free_dm(object);
	case OWNED_CHANNEL:
		return ibv_destroy_comp_channel(object);
	case OWNED_CQ:
		return ibv_destroy_cq(object);
	case OWNED_QP:
		return ibv_destroy_qp(object);
	case OWNED_SRQ:
		return ibv_destroy_srq(object);
	case OWNED_AH:
		return ibv_destroy_ah(object);
	case OWNED_WQ:
		return ibv_destroy_wq(object);
	case OWNED_TABLE:
		return ibv_destroy_rwq_ind_table(object);
	default:
		free(object);
		return 0;
	}
}

int try_destroy(void *object)
{
	for (size_t i = owned_count; i-- > 0;) {
		int error;

		if (owned[i].object != object)
			continue;
		error = call_destroy(owned[i].kind, object);
		if (!error)
			memmove(owned + i, owned + i + 1, (--owned_count - i) * sizeof(*owned));
		return error;
	}
	fail_msg("the test does not own %p", object);
	return EINVAL;
}

static void make_non_blocking(int fd)
{
	assert_int_equal(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
}

struct ibv_context *try_open(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int error = ENODEV;

	for (size_t i = 0; devices && devices[i]; i++) {
		if (!strcmp(ibv_get_device_name(devices[i]), name)) {
			context = ibv_open_device(devices[i]);
			error = errno;
		}
	}
	if (devices)
		ibv_free_device_list(devices);
	if (context)
		make_non_blocking(context->async_fd);
	errno = error;
	return context;
}

static const char *provider_of(struct ibv_context *context)
{
	static char path[PATH_MAX];
	Dl_info library;

	if (!dladdr(context->ops.post_send, &library) || !realpath(library.dli_fname, path))
		return "no file";
	return path;
}

void load_provider(const char *path)
{
	if (!dlopen(path, RTLD_NOW))
		fail_msg("%s", dlerror());
	assert_non_null(realpath(path, expected_provider));
}

static struct ibv_context *open_checked(const char *prefix, unsigned int adapter)
{
	struct ibv_context *context;
	char name[16];

	snprintf(name, sizeof(name), "%s_%u", prefix, adapter);
	context = own(try_open(name));
	if (!strstr(provider_of(context), expected_provider))
		fail_msg("%s answered, not %s", provider_of(context), expected_provider);
	return context;
}

struct ibv_context *open_rnic(unsigned int adapter)
{
	return open_checked("mana", adapter);
}

struct ibv_context *open_ethernet(unsigned int adapter)
{
	return open_checked(kernel_has("ethernet-device") ? "manae" : "mana", adapter);
}

struct ibv_cq *create_cq(struct ibv_context *context, int entries)
{
	struct ibv_comp_channel *channel = own(ibv_create_comp_channel(context));

	make_non_blocking(channel->fd);
	return own(ibv_create_cq(context, entries, NULL, channel, 0));
}

unsigned int take_cq_events(struct ibv_cq *cq)
{
	unsigned int count = 0;
	struct ibv_cq *source;
	void *user_context;

	for (; !ibv_get_cq_event(cq->channel, &source, &user_context); count++) {
		ibv_ack_cq_events(source, 1);
		assert_ptr_equal(source, cq);
	}
	return count;
}

unsigned int take_async_events(struct ibv_context *context, enum ibv_event_type type)
{
	struct ibv_async_event event;
	unsigned int count = 0;

	while (!ibv_get_async_event(context, &event)) {
		count += event.event_type == type;
		ibv_ack_async_event(&event);
	}
	return count;
}

void run_device(void)
{
	standin_step();
	for (size_t i = 0; i < owned_count; i++)
		if (owned[i].kind == OWNED_CONTEXT)
			take_async_events(owned[i].object, IBV_EVENT_QP_FATAL);
}

struct ibv_wc await_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	/* So that a field which the provider leaves out shows. */
	memset(&wc, 0xa5, sizeof(wc));
	for (int round = -ROUNDS_WITHOUT_TIME; round < ROUNDS_WITH_TIME; round++) {
		int polled = ibv_poll_cq(cq, 1, &wc);

		assert_in_range(polled, 0, 1);
		if (polled)
			return wc;
		if (round >= 0)
			standin_advance(MICROSECONDS(10) << round / 4);
		run_device();
	}
	fail_msg("no completion came");
	return wc;
}

struct ibv_wc expect_wc(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc = await_completion(cq);

	if (wc.wr_id != wr_id || wc.status != status)
		fail_msg("expected request %" PRIu64 " (%s), but got %" PRIu64 " (%s, %#x)", wr_id,
			 ibv_wc_status_str(status), wc.wr_id, ibv_wc_status_str(wc.status),
			 wc.vendor_err);
	return wc;
}

void expect_run(struct ibv_cq *cq, uint64_t first, unsigned int count, enum ibv_wc_status status)
{
	for (unsigned int i = 0; i < count; i++)
		expect_wc(cq, first + i, status);
}

void expect_no_completion(struct ibv_cq *cq)
{
	for (int round = 0; round < ROUNDS_WITHOUT_TIME; round++) {
		struct ibv_wc wc;
		int polled;

		run_device();
		polled = ibv_poll_cq(cq, 1, &wc);
		if (polled > 0)
			fail_msg("request %" PRIu64 " completed (%s)", wc.wr_id,
				 ibv_wc_status_str(wc.status));
		assert_int_equal(polled, 0);
	}
}

pid_t start_child(void (*work)(void *argument), void *argument)
{
	pid_t child;

	fflush(NULL);
	child = fork();
	assert_true(child >= 0);
	if (child)
		return child;

	/* Otherwise cmocka would go on to the next test, in both processes. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	signal(SIGSEGV, SIG_DFL);
	work(argument);
	_exit(0);
}

int await_child(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

/* Knuth's 64-bit linear congruential generator, whose upper half is good. */
uint32_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005u + 1442695040888963407u;
	return (*seed >> 32) * limit >> 32;
}

void fill_randomly(void *buffer, size_t bytes, uint64_t seed)
{
	for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
		uint32_t word = random_below(&seed, 1ull << 32);

		if (bytes - at >= sizeof(word))
			memcpy((uint8_t *)buffer + at, &word, sizeof(word));
		else
			memcpy((uint8_t *)buffer + at, &word, bytes - at);
	}
}
