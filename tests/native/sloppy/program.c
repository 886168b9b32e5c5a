// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A random program's machine and objects, from opening to closing. */
#include "program.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <infiniband/manadv.h>

#define REPORTED_MAX 2048 /* the model's max_qp_wr and max_cqe */
#define MAX_INLINE_BYTES 4096

void begin_step(struct program *program, const char *step)
{
	snprintf(program->outcome->last_step, sizeof(program->outcome->last_step), "%s", step);
	errno = 0;
}

void end_step(struct program *program, int error)
{
	program->outcome->error = error;
	if (error)
		_exit(0);
}

/*
 * Such a program keeps to shapes for which ours grants a power of two: the largest requests fit
 * that often, max_qp_wr allows it, and it doubles no large CQ ring. The others are a deliberate
 * difference.
 */
static bool counts_on_a_power_of_two(const struct program *program)
{
	return has(posts_up_to_a_power_of_two) || has(posts_until_refused);
}

static void choose_machine(struct program *program)
{
	static const char *const kernels[] = { "6.12", "6.17", "7.3", "7.3" };

	/* On older kernels, allocators mean Ethernet CQs. */
	set("kernel",
	    has(sets_manadv_allocators) ? "7.3" : kernels[between(0, COUNT_OF(kernels) - 1)]);
	if (one_in(4) || has(asks_for_more_than_max_qp_wr) ||
	    has(asks_for_a_deep_queue_of_many_sges))
		set("qp-limit", "ring-bytes");
	else if ((one_in(4) || has(asks_for_what_was_written_back)) &&
		 !counts_on_a_power_of_two(program))
		set("max-qp-wr", "100");
	if (one_in(3) && !has(asks_for_more_than_max_qp_wr))
		set("max-cq-entries", "2048");
	/* Linux leaves states and masks to the firmware. */
	if (one_in(2) || program->quirks >= QUIRK_BIT(FIRST_DELIBERATE))
		set("illegal-modify", "accepted");
	standin_hold(true);
	if (!program->refereed)
		standin_tolerate("all");
}

static void choose_shape(struct program *program)
{
	/* On UC only a signaled request ever frees room. */
	program->type =
		kernel_has("uc") && !has(never_signals) && one_in(3) ? IBV_QPT_UC : IBV_QPT_RC;
	program->qps = has(puts_many_qps_on_a_cq) ? between(10, MAX_QPS) : between(1, 3);
	program->depth = one_in(4) ? 1u << between(0, 7) : between(1, 100);
	if (has(asks_for_what_was_written_back))
		program->depth = between(50, 100);
	if (has(asks_for_more_than_max_qp_wr) && !has(puts_many_qps_on_a_cq) &&
	    !counts_on_a_power_of_two(program))
		program->depth = REPORTED_MAX + between(1, 100);
	program->send_sges = one_in(2) ? between(1, 2) : between(1, MAX_SGE);
	program->recv_sges = one_in(2) ? between(1, 2) : between(1, MAX_SGE);
	if (counts_on_a_power_of_two(program)) {
		program->send_sges = 1;
		program->recv_sges = between(1, 3);
	}
	if (has(asks_for_more_than_max_qp_wr) && program->send_sges > 7)
		program->send_sges = 7;
	if (has(asks_for_a_deep_queue_of_many_sges)) {
		program->depth = REPORTED_MAX + 1;
		program->send_sges = 12;
		program->recv_sges = 1;
	}
	if (has(posts_small_requests_past_its_grant)) {
		program->depth = 80;
		program->send_sges = 2;
	}
	if (has(asks_for_no_sges))
		program->send_sges = program->recv_sges = 1;
	program->signals_all =
		!has(never_signals) && (one_in(4) || has(gives_sq_sig_all_any_value));
}

static void *take_pages(size_t size, void *unused)
{
	void *pages = aligned_alloc(getpagesize(), size);

	return pages ? memset(pages, 0, size) : NULL;
}

static void give_pages_back(void *pages, void *unused)
{
	free(pages);
}

static int set_allocators(const struct program *program, struct ibv_context *context)
{
	struct manadv_ctx_allocators allocators = { .alloc = take_pages, .free = give_pages_back };
	typeof(manadv_set_context_attr) *set_attribute =
		dlsym(dlopen(program->provider, RTLD_NOW), "manadv_set_context_attr");

	return set_attribute(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &allocators);
}

static void register_buffer(struct program *program, struct side *side)
{
	static const unsigned int unused_rights[] = { IBV_ACCESS_RELAXED_ORDERING,
						      IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_MW_BIND,
						      IBV_ACCESS_OPTIONAL_FIRST << 5 };
	size_t bytes = has(posts_a_receive_above_max_msg_sz) ? HUGE_BUFFER_BYTES : BUFFER_BYTES;
	unsigned int access = ALL_ACCESS;

	/* The second half is for the other iova, so that reading there is wrong but safe. */
	side->buffer =
		mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(side->buffer, MAP_FAILED);
	side->iova = (uintptr_t)side->buffer;
	if (has(sends_inline_from_an_iova) || has(registers_at_another_iova))
		side->iova += bytes;
	if (has(registers_with_unused_rights))
		access |= unused_rights[between(0, COUNT_OF(unused_rights) - 1)];
	MAKE("ibv_reg_mr", side->mr,
	     ibv_reg_mr_iova2(side->pd, side->buffer, bytes, side->iova, access));
}

static void create_cq_of(struct program *program, struct side *side, struct ibv_cq **cq)
{
	/* One QP is busy at a time. */
	uint32_t entries = program->depth *
			   (one_in(2) || counts_on_a_power_of_two(program) ? 1 : program->qps);

	if (has(asks_for_a_cq_of_max_cqe))
		entries = REPORTED_MAX;
	if (has(asks_for_a_cq_far_above_max_cqe))
		entries = between(2 * REPORTED_MAX, 16 * REPORTED_MAX);
	if (has(asks_for_a_cq_of_one))
		entries = 1;
	if (has(asks_for_a_cq_of_none))
		entries = 0;
	if (has(asks_for_half_a_cq))
		entries = program->depth / 2 + 1;
	/* With allocators, stock does not round a ring up. */
	if (has(sets_manadv_allocators))
		entries = power_of_two_from(entries < 64 ? 64 : entries);
	MAKE("ibv_create_cq", *cq, ibv_create_cq(side->context, (int)entries, NULL, NULL, 0));
}

static void create_qp(struct program *program, struct side *side, struct ibv_qp **qp)
{
	bool sends = side == &program->client;
	uint32_t idle_depth = has(asks_for_an_empty_queue) ? 0 : one_in(2) ? 1 : program->depth;
	struct ibv_qp_init_attr attr = {
		.send_cq = side->send_cq,
		.recv_cq = side->recv_cq,
		.cap = { sends ? program->depth : idle_depth, sends ? idle_depth : program->depth,
			 program->send_sges, program->recv_sges },
		.qp_type = program->type,
		.sq_sig_all = program->signals_all,
	};

	if (has(asks_for_no_sges))
		attr.cap.max_send_sge = attr.cap.max_recv_sge = 0;
	if (has(asks_for_inline_data) && !has(flags_inline_without_a_grant))
		attr.cap.max_inline_data = one_in(4) ? MAX_INLINE_BYTES : between(1, 1000);
	if (has(sends_inline_past_its_grant))
		attr.cap.max_inline_data = 8;
	if (has(sends_inline_from_an_iova) || has(flags_a_read_inline_with_a_grant))
		attr.cap.max_inline_data = MAX_INLINE_BYTES;
	if (has(asks_for_more_than_4096_inline_bytes))
		attr.cap.max_inline_data = MAX_INLINE_BYTES + between(1, 60000);
	if (has(gives_sq_sig_all_any_value) && program->signals_all)
		attr.sq_sig_all = 1 << between(1, 30);
	if (has(asks_for_what_was_written_back) && qp != side->qps)
		attr.cap = side->written_back;
	MAKE("ibv_create_qp", *qp,
	     ibv_create_qp(side->parent_domain ? side->parent_domain : side->pd, &attr));
	side->written_back = attr.cap;
}

static void open_side(struct program *program, struct side *side, unsigned int adapter)
{
	side->context = open_rnic(adapter);
	if (has(sets_manadv_allocators))
		STEP("manadv_set_context_attr", set_allocators(program, side->context));
	MAKE("ibv_alloc_pd", side->pd, ibv_alloc_pd(side->context));
	if (has(uses_a_parent_domain) || has(frees_a_pd_before_its_parent_domain) ||
	    has(frees_its_parent_domain_early)) {
		struct ibv_parent_domain_init_attr attr = {
			.pd = side->pd,
			.comp_mask = one_in(2) ? IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT : 0,
			.pd_context = side,
		};

		MAKE("ibv_alloc_parent_domain", side->parent_domain,
		     ibv_alloc_parent_domain(side->context, &attr));
	}
	register_buffer(program, side);
	create_cq_of(program, side, &side->send_cq);
	side->recv_cq = side->send_cq;
	if (one_in(2))
		create_cq_of(program, side, &side->recv_cq);
	for (uint32_t i = 0; i < program->qps; i++)
		create_qp(program, side, &side->qps[i]);
	if (has(frees_its_parent_domain_early)) {
		STEP("freeing a parent domain early", ibv_dealloc_pd(side->parent_domain));
		side->parent_domain = NULL;
	}
}

/* A refusal must be in errno too, for perror(). */
static int unless_refused(int answer)
{
	return answer && errno == answer ? 0 : -1;
}

static void destroy_what_is_in_use(struct program *program, struct side *side)
{
	STEP("destroying a CQ in use", unless_refused(ibv_destroy_cq(side->send_cq)));
	STEP("freeing a PD in use", unless_refused(ibv_dealloc_pd(side->pd)));
}

static void destroy_a_busy_neighbour(struct program *program)
{
	uint32_t last = --program->qps;

	connect_qps(program, last);
	start_a_write(program, last);
	if (one_in(2))
		standin_step();
	STEP("destroying a busy QP", ibv_destroy_qp(program->client.qps[last]));
	STEP("destroying its peer", ibv_destroy_qp(program->server.qps[last]));
}

static void close_side(struct program *program, struct side *side)
{
	if (!has(closes_without_destroying)) {
		STEP("ibv_dereg_mr", ibv_dereg_mr(side->mr));
		for (uint32_t i = 0; i < program->qps; i++)
			STEP("ibv_destroy_qp", ibv_destroy_qp(side->qps[i]));
		if (side->recv_cq != side->send_cq)
			STEP("ibv_destroy_cq", ibv_destroy_cq(side->recv_cq));
		STEP("ibv_destroy_cq", ibv_destroy_cq(side->send_cq));
		if (side->parent_domain && !has(frees_a_pd_before_its_parent_domain))
			STEP("ibv_dealloc_pd", ibv_dealloc_pd(side->parent_domain));
		STEP("ibv_dealloc_pd", ibv_dealloc_pd(side->pd));
	}
	STEP("ibv_close_device", ibv_close_device(side->context));
}

void run_program(void *argument)
{
	struct program *program = argument;
	bool connected[MAX_QPS] = { 0 };

	/* Stock can spin for ever. Unlike an alarm, this does not mind a busy machine. */
	setrlimit(RLIMIT_CPU, &(struct rlimit){ 10, 10 });
	load_provider(program->provider);
	choose_machine(program);
	choose_shape(program);
	open_side(program, &program->client, 0);
	open_side(program, &program->server, 1);
	for (int i = 0; i < ROUNDS; i++) {
		uint32_t index;

		if (has(destroys_what_is_in_use))
			destroy_what_is_in_use(program, &program->client);
		if (has(destroys_a_busy_neighbour) && program->qps > 1)
			destroy_a_busy_neighbour(program);
		index = one_in(2) ? 0 : between(0, program->qps - 1);
		if (!connected[index] || has(reconnects))
			connect_qps(program, index);
		connected[index] = true;
		program->outcome->rounds[i] = run_round(program, index);
	}
	close_side(program, &program->client);
	close_side(program, &program->server);
	STEP("asking the referee", (int)standin_take_violations((char[1]){ 0 }, 1));
	program->outcome->finished = true;
}
