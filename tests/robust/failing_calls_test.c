// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Runs a program's life again and again, and each time fails the next of its allocations, or of its
 * kernel commands. The verb that meets the fault must give its errno and succeed when repeated.
 */
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/manadv.h>

#include "heap.h"
#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"

/* An errno that the provider has no reason of its own to give */
#define REFUSAL ENOSR
/* Enough to make a CQ's index of its QPs grow twice */
#define SIBLINGS 5

static struct {
	int error; /* ENOMEM for an allocation, REFUSAL for a command */
	uint64_t countdown;
	uint64_t start;
	unsigned int objects;
	unsigned int reported;
	struct endpoint *bystander;
} fault;

/* When an allocation of its own fails in verbs_init_context(), libibverbs keeps the device held. */
const char *__lsan_default_suppressions(void)
{
	return "leak:^try_driver$\n";
}

static uint64_t chances(void)
{
	return fault.error == ENOMEM ? heap.calls : standin_commands();
}

static void set_fault(uint64_t nth)
{
	if (fault.error == ENOMEM)
		heap.failing_call = heap.calls + nth;
	else
		standin_fail_command(nth, fault.error);
}

static void begin_attempt(void)
{
	fault.start = chances();
	fault.objects = standin_objects();
	set_fault(fault.countdown);
	errno = 0;
}

/* Returns whether to try again. A verb may also get by without what it was denied. */
static bool end_attempt(int error, bool creates, const char *call)
{
	uint64_t passed = chances() - fault.start;
	bool struck = fault.countdown && passed >= fault.countdown;

	set_fault(0);
	fault.countdown = passed < fault.countdown ? fault.countdown - passed : 0;
	if (!error)
		return false;
	if (!struck || error != fault.error)
		fail_msg("%s: %s", call, strerror(error));
	if (creates)
		assert_int_equal(standin_objects(), fault.objects);
	if (fault.bystander)
		expect_traffic(fault.bystander);
	fault.reported++;
	return true;
}

#define persist(call)            \
	do                       \
		begin_attempt(); \
	while (end_attempt(call, false, #call))

#define persist_to_create(call)                                                 \
	({                                                                      \
		typeof(call) made;                                              \
                                                                                \
		do {                                                            \
			begin_attempt();                                        \
			made = call;                                            \
		} while (end_attempt(made ? 0 : errno ?: EFAULT, true, #call)); \
		own(made);                                                      \
	})

static void fail_each_in_turn(void (*live)(void), int error)
{
	uint64_t nth = 0;

	fault.error = error;
	fault.reported = 0;
	do {
		fault.countdown = ++nth;
		fault.bystander = NULL;
		live();
		check_machine(NULL);
		assert_int_equal(heap.mapped_bytes, 0);
		set_up_machine(NULL);
	} while (!fault.countdown);
	print_message("%u faults, of which %u failed a verb\n", (unsigned int)nth - 1,
		      fault.reported);
	assert_true(fault.reported > nth / 2);
}

static void live_with_memory(void)
{
	struct ibv_context *first = open_rnic(0);
	struct ibv_context *context = persist_to_create(ibv_open_device(first->device));
	struct ibv_parent_domain_init_attr domain = { 0 };
	uint8_t *memory = allocate(4096);
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	void *objects[10];
	size_t count = 0;

	persist(ibv_query_device(context, &device));
	persist(ibv_query_port(context, 1, &port));
	objects[count++] = domain.pd = persist_to_create(ibv_alloc_pd(context));
	objects[count++] = domain.td =
		persist_to_create(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }));
	objects[count++] = persist_to_create(ibv_alloc_parent_domain(context, &domain));
	objects[count++] = persist_to_create(ibv_reg_mr(domain.pd, memory, 64, ALL_ACCESS));
	objects[count++] = persist_to_create(ibv_reg_mr_iova(domain.pd, memory, 64, 0, ALL_ACCESS));
	if (setting_is("kernel", "7.3")) {
		int file = memfd_create("dma-buf", MFD_CLOEXEC);
		struct ibv_dm *dm;

		assert_int_equal(ftruncate(file, 4096), 0);
		objects[count++] =
			persist_to_create(ibv_reg_dmabuf_mr(domain.pd, 0, 64, 0, file, 0));
		close(file);
		objects[count++] =
			persist_to_create(manadv_alloc_pd(context, MANADV_PD_FLAGS_SHORT_PDN));
		objects[count++] = persist_to_create(ibv_alloc_mw(domain.pd, IBV_MW_TYPE_1));
		objects[count++] = dm = persist_to_create(
			ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
		objects[count++] = persist_to_create(
			ibv_reg_dm_mr(domain.pd, dm, 0, 64, IBV_ACCESS_ZERO_BASED));
	}
	while (count--)
		persist(try_destroy(objects[count]));
}

static void connect_to_itself(struct endpoint *endpoint)
{
	endpoint->peer = endpoint;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		persist(try_move_to_state(endpoint, state));
	expect_traffic(endpoint);
}

static void live_with_connections(void)
{
	struct endpoint *base = prepare_endpoint(open_rnic(0), QP_OPTIONS(.inline_bytes = 64));
	struct endpoint *endpoints = allocate(SIBLINGS * sizeof(*endpoints));

	base->send_cq = persist_to_create(ibv_create_cq(base->context, 64, NULL, NULL, 0));
	base->recv_cq = persist_to_create(ibv_cq_ex_to_cq(
		ibv_create_cq_ex(base->context, &(struct ibv_cq_init_attr_ex){ .cqe = 64 })));
	for (struct endpoint *endpoint = endpoints; endpoint < endpoints + SIBLINGS; endpoint++) {
		struct ibv_qp_init_attr attr;

		*endpoint = *base;
		if (endpoint == &endpoints[1] && kernel_has("uc"))
			endpoint->options.type = IBV_QPT_UC;
		attr = qp_init_attr(endpoint);
		endpoint->qp = persist_to_create(ibv_create_qp(base->pd, &attr));
		connect_to_itself(endpoint);
		fault.bystander = endpoints;
	}

	for (struct endpoint *endpoint = &endpoints[1]; endpoint <= &endpoints[2]; endpoint++) {
		post_recv(endpoint, .wr_id = 1);
		persist(try_move_to_state(endpoint, IBV_QPS_ERR));
		expect_wc(endpoint->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
		persist(try_move_to_state(endpoint, IBV_QPS_RESET));
		connect_to_itself(endpoint);
	}
	for (size_t i = SIBLINGS; i-- > 0;)
		persist(try_destroy(endpoints[i].qp));
	fault.bystander = NULL;
	persist(try_destroy(base->send_cq));
	persist(try_destroy(base->recv_cq));
}

static int rereg(struct ibv_mr *mr)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS) ? errno : 0;
}

static void live_with_an_srq(void)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 2, .max_sge = 1 } };
	struct ibv_ah_attr address = { .is_global = true, .port_num = 1 };
	struct ibv_qp_init_attr attr;
	struct ibv_ah *ah;

	/* It serves one QP, so a failed create that stayed counted would keep out the next. */
	endpoint->srq = persist_to_create(ibv_create_srq(endpoint->pd, &srq));
	attr = qp_init_attr(endpoint);
	endpoint->qp = persist_to_create(ibv_create_qp(endpoint->pd, &attr));
	connect_to_itself(endpoint);
	persist(rereg(endpoint->mr));
	expect_traffic(endpoint);
	ah = persist_to_create(ibv_create_ah(endpoint->pd, &address));
	persist(try_destroy(ah));
	persist(try_move_to_state(endpoint, IBV_QPS_ERR));
	persist(try_destroy(endpoint->qp));
	persist(try_destroy(endpoint->srq));
}

static void live_with_datagrams(void)
{
	struct ibv_qp_init_attr attr;
	struct ibv_ah_attr address;
	struct endpoint *endpoint;

	set("kernel", "7.3-ud");
	endpoint =
		prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = IBV_QPT_UD, .inline_bytes = 64));
	address = address_of_peer(endpoint, IPV4_GID);
	endpoint->ah = persist_to_create(ibv_create_ah(endpoint->pd, &address));
	attr = qp_init_attr(endpoint);
	endpoint->qp = persist_to_create(ibv_create_qp(endpoint->pd, &attr));
	connect_to_itself(endpoint);
	/* The first inline send registers a second buffer, beside that of the addresses. */
	persist(try_post_send(endpoint, .wr_id = 1, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE,
			      .bad_lkey = true));
	expect_success(endpoint->send_cq, 1);

	post_recv(endpoint, .wr_id = 2);
	persist(try_move_to_state(endpoint, IBV_QPS_ERR));
	expect_wc(endpoint->recv_cq, 2, IBV_WC_WR_FLUSH_ERR);
	persist(try_move_to_state(endpoint, IBV_QPS_RESET));
	connect_to_itself(endpoint);
	persist(try_destroy(endpoint->qp));
	persist(try_destroy(endpoint->ah));
}

static struct ibv_cq *persist_to_create_cq(const struct raw_port *port)
{
	return persist_to_create(ibv_create_cq(port->context, 64, NULL, NULL, 0));
}

static void expect_reception(const struct raw_port *port, struct ibv_qp *qp, struct ibv_wq *wq)
{
	struct ibv_sge sge = { (uintptr_t)port->buffer, 1000, port->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = 1, .sg_list = &sge, .num_sge = 1 };
	struct frame frame = make_frame();

	assert_int_equal(wq ? ibv_post_wq_recv(wq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad), 0);
	standin_send_frame(frame.bytes, frame.length);
	expect_success(wq ? wq->cq : qp->recv_cq, 1);
	assert_memory_equal(port->buffer, frame.bytes, frame.length);
}

static void live_with_rss(void)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp_init_attr send_attr = raw_qp_attr(persist_to_create_cq(port), 64, 1);
	struct ibv_qp *sender = persist_to_create(ibv_create_qp(port->domain, &send_attr));
	struct ibv_wq_init_attr recv_attr = wq_attr(port, persist_to_create_cq(port), 64, 1);
	struct ibv_wq *wq = persist_to_create(ibv_create_wq(port->context, &recv_attr));
	struct ibv_rwq_ind_table *table = persist_to_create(try_create_table(&wq, 0));
	struct ibv_qp_init_attr_ex rss_attr = rss_qp_attr(port, table);
	struct ibv_qp *rss_qp = persist_to_create(ibv_create_qp_ex(port->context, &rss_attr));
	void *objects[] = { rss_qp, table, wq, recv_attr.cq, sender, send_attr.send_cq };

	expect_reception(port, NULL, wq);
	for (size_t i = 0; i < COUNT_OF(objects); i++)
		persist(try_destroy(objects[i]));
}

static void live_with_a_raw_qp_until(enum ibv_qp_state last)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp_init_attr attr = raw_qp_attr(persist_to_create_cq(port), 64, 1);
	struct ibv_qp *qp;

	attr.recv_cq = persist_to_create_cq(port);
	attr.cap.max_recv_wr = 64;
	qp = persist_to_create(ibv_create_qp(port->domain, &attr));
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		persist(try_move_raw_qp(qp, state));
	expect_reception(port, qp, NULL);
	persist(try_move_raw_qp(qp, last));
	persist(try_destroy(qp));
	persist(try_destroy(attr.recv_cq));
	persist(try_destroy(attr.send_cq));
}

static void live_with_raw_qps(void)
{
	static const enum ibv_qp_state lasts[] = { IBV_QPS_RTS, IBV_QPS_ERR, IBV_QPS_RESET };

	for (size_t i = 0; i < COUNT_OF(lasts); i++)
		live_with_a_raw_qp_until(lasts[i]);
}

static void fail_everything_in_turn(void (*live)(void))
{
	fail_each_in_turn(live, ENOMEM);
	fail_each_in_turn(live, REFUSAL);
}

static void contexts_domains_and_memory_survive_each_fault(void **state)
{
	fail_everything_in_turn(live_with_memory);
}

static void cqs_and_connected_qps_survive_each_fault(void **state)
{
	fail_everything_in_turn(live_with_connections);
}

static void srqs_address_handles_and_reregistration_survive_each_fault(void **state)
{
	setenv("MANA_SRQ", "1", true);
	fail_everything_in_turn(live_with_an_srq);
}

static void ud_qps_and_their_handles_survive_each_fault(void **state)
{
	fail_everything_in_turn(live_with_datagrams);
}

static void wqs_tables_and_rss_qps_survive_each_fault(void **state)
{
	fail_everything_in_turn(live_with_rss);
}

static void raw_qps_and_their_hidden_objects_survive_each_fault(void **state)
{
	fail_everything_in_turn(live_with_raw_qps);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(contexts_domains_and_memory_survive_each_fault),
		TEST(cqs_and_connected_qps_survive_each_fault),
		TEST(srqs_address_handles_and_reregistration_survive_each_fault),
		TEST(ud_qps_and_their_handles_survive_each_fault),
		TEST(wqs_tables_and_rss_qps_survive_each_fault),
		TEST(raw_qps_and_their_hidden_objects_survive_each_fault),
	};

	watch_heap();
	return RUN(tests, argv);
}
