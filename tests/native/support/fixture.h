/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What every native test starts from: a new machine with its device held, our provider, and a
 * teardown that destroys what the test owns and then asks the referee for violations and leaks.
 */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "suite.h"
#include "uverbs/standin.h"

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MICROSECONDS(n) ((n)*1000ull)

int set_up_machine(void **state);
int check_machine(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up_machine, check_machine)

/* The machine */

void set(const char *name, const char *value);
bool setting_is(const char *name, const char *value);
/* By the names in sim/uverbs/kernel.c, less their prefix. */
#define kernel_has(feature) setting_is("kernel-" feature, "yes")
#define has_error_cqes() (kernel_has("error-cqes") && setting_is("error-cqes", "on"))
void skip_if(bool condition, const char *reason);
/* For a test that breaks a rule on purpose. */
void expect_violation(const char *rule);

/*
 * Ownership: what a test owns is destroyed after it, newest first, and each destroy must succeed.
 */

enum owned_kind {
	OWNED_CONTEXT,
	OWNED_PD,
	OWNED_TD,
	OWNED_MR,
	OWNED_MW,
	OWNED_DM,
	OWNED_CHANNEL,
	OWNED_CQ,
	OWNED_QP,
	OWNED_SRQ,
	OWNED_AH,
	OWNED_WQ,
	OWNED_TABLE,
	OWNED_MEMORY,
};

/* clang-format off */
#define OWNED_KIND(object) _Generic(object,		\
	struct ibv_context *: OWNED_CONTEXT,		\
	struct ibv_pd *: OWNED_PD,			\
	struct ibv_td *: OWNED_TD,			\
	struct ibv_mr *: OWNED_MR,			\
	struct ibv_mw *: OWNED_MW,			\
	struct ibv_dm *: OWNED_DM,			\
	struct ibv_comp_channel *: OWNED_CHANNEL,	\
	struct ibv_cq *: OWNED_CQ,			\
	struct ibv_qp *: OWNED_QP,			\
	struct ibv_srq *: OWNED_SRQ,			\
	struct ibv_ah *: OWNED_AH,			\
	struct ibv_wq *: OWNED_WQ,			\
	struct ibv_rwq_ind_table *: OWNED_TABLE)
/* clang-format on */

__attribute__((returns_nonnull)) void *own_as(enum owned_kind kind, void *object,
					      const char *origin);
/* Fails the test, with errno, if the call gave NULL. */
#define own(call) ((typeof(call))own_as(OWNED_KIND(call), call, #call))
/* Zeroed and aligned to a system page. */
void *allocate(size_t bytes);
/* Returns what the verb returned. The object stays owned if that is an error. */
int try_destroy(void *object);
#define destroy(object) assert_int_equal(try_destroy(object), 0)

/* The call must give NULL and that errno, and leave the kernel with the objects it had. */
#define expect_refusal(call, error)                                  \
	do {                                                         \
		unsigned int objects_before = standin_objects();     \
                                                                     \
		errno = 0;                                           \
		assert_null(call);                                   \
		assert_int_equal(errno, error);                      \
		assert_int_equal(standin_objects(), objects_before); \
	} while (0)

/* Devices and completions */

/* Opens a device without owning it, or asking who answered. NULL with errno on failure. */
struct ibv_context *try_open(const char *name);
/* Loads a provider, which must be the first, and expects it to answer from now on. */
void load_provider(const char *path);
/* These assert that our provider answered, unless another was loaded. */
struct ibv_context *open_rnic(unsigned int adapter);
struct ibv_context *open_ethernet(unsigned int adapter);

/* With a non-blocking channel of its own. */
struct ibv_cq *create_cq(struct ibv_context *context, int entries);
/* These read and acknowledge all that there are, and return how many. */
unsigned int take_cq_events(struct ibv_cq *cq);
unsigned int take_async_events(struct ibv_context *context, enum ibv_event_type type);
/* Steps the device, then reads every context's async events, as an application's thread would. */
void run_device(void);

/* Polls one completion, and runs the device and the clock for as long as none is there. */
struct ibv_wc await_completion(struct ibv_cq *cq);
/* Awaits a completion, and checks its wr_id and status. */
struct ibv_wc expect_wc(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status);
#define expect_success(cq, wr_id) expect_wc(cq, wr_id, IBV_WC_SUCCESS)
/* The same for `count` requests, numbered from `first`. */
void expect_run(struct ibv_cq *cq, uint64_t first, unsigned int count, enum ibv_wc_status status);
/* Runs the device, but not the clock. */
void expect_no_completion(struct ibv_cq *cq);

/*
 * A failed assertion ends the child with a signal. The second returns its status, as wait() has it.
 */
pid_t start_child(void (*work)(void *argument), void *argument);
int await_child(pid_t child);
#define run_child(work, argument) await_child(start_child(work, argument))

/* Seeded, so that a failure repeats. Returns 0 to limit - 1. */
uint32_t random_below(uint64_t *seed, uint64_t limit);
void fill_randomly(void *buffer, size_t bytes, uint64_t seed);

#endif
