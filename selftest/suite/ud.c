// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UD QPs. The harness checks each datagram's source, and gives its GRH a buffer of its own. */
#include <netinet/ip.h>
#include <string.h>

#include "suite.h"

#define OWN_QKEY 0x80000000
#define IPV4_IN_GID 12

#define open_ud_pair(...) open_pair(.features = USE_UD, __VA_ARGS__)

static void datagrams_of_up_to_the_mtu_arrive_intact(void)
{
	struct pair pair = open_ud_pair();
	const uint32_t sizes[] = { 0, 1, 33, mtu_bytes(pair.near) - 1, mtu_bytes(pair.near) };
	struct pair_end *ends[] = { pair.near, pair.far };

	for (uint32_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
		struct pair_end *from = ends[i % 2], *to = ends[!(i % 2)];
		uint32_t length = sizes[i / 2];

		fill(from, .length = length, .pattern = i + 1);
		order_recv(to, .wr_id = i, .length = length);
		order_send(from, .wr_id = i, .length = length);
		expect_send(from, .wr_id = i);
		expect_recv(to, .wr_id = i, .length = length);
		expect_bytes(to, .length = length, .pattern = i + 1);
	}
}

static void a_datagram_carries_its_immediate(void)
{
	struct pair pair = open_ud_pair();

	order_recv(pair.far, .length = 8);
	order_send(pair.near, .length = 8, .immediate = 0x81020304);
	expect_send(pair.near);
	expect_recv(pair.far, .length = 8, .immediate = 0x81020304);
	order_recv(pair.near);
	order_send(pair.far, .immediate = 7);
	expect_recv(pair.near, .immediate = 7);
}

static void a_datagram_is_gathered_and_scattered(void)
{
	struct pair pair = open_ud_pair(.sges = 3);

	fill(pair.near, .length = 200, .pattern = 1);
	order_recv(pair.far, .length = 200);
	order_send(pair.near, .length = 200, .sges = 3);
	expect_recv(pair.far, .length = 200);
	order_recv(pair.near, .offset = 1000, .length = 200, .sges = 3);
	order_send(pair.far, .length = 200);
	expect_recv(pair.near, .length = 200);
	expect_bytes(pair.near, .offset = 1000, .length = 200, .pattern = 1);
}

static void an_inline_datagram_needs_no_key_and_frees_its_buffer_at_once(void)
{
	struct pair pair = open_ud_pair(.inline_bytes = 64);

	fill(pair.near, .length = 64, .pattern = 1);
	order_recv(pair.far, .length = 64);
	order_send(pair.near, .length = 64, .flags = IBV_SEND_INLINE, .options = BAD_LKEY);
	fill(pair.near, .length = 64, .pattern = 2);
	expect_send(pair.near);
	expect_recv(pair.far, .length = 64);
	expect_bytes(pair.far, .length = 64, .pattern = 1);
}

static struct ibv_wc receive_one(struct pair pair)
{
	struct ibv_wc wc;

	order_recv(pair.near);
	order_send(pair.far);
	expect_send(pair.far);
	wc = next_completion(pair.near, RECV_SIDE);
	check_completion(pair.near, &wc, (struct expectation){ .opcode = IBV_WC_RECV });
	return wc;
}

static void the_grh_names_both_ends(void)
{
	struct pair pair = open_ud_pair();
	const uint8_t *source = pair.far->self.gid, *destination = pair.near->self.gid;
	const struct ibv_grh *grh = pair.near->grh_mr->addr;
	const struct iphdr *ipv4 = (const struct iphdr *)(grh + 1) - 1;

	receive_one(pair);
	if (IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)adapter.gid.raw)) {
		check(!memcmp(&ipv4->saddr, source + IPV4_IN_GID, sizeof(ipv4->saddr)));
		check(!memcmp(&ipv4->daddr, destination + IPV4_IN_GID, sizeof(ipv4->daddr)));
	} else {
		check(!memcmp(grh->sgid.raw, source, sizeof(grh->sgid)));
		check(!memcmp(grh->dgid.raw, destination, sizeof(grh->dgid)));
	}
}

static void a_handle_made_from_a_completion_reaches_the_sender(void)
{
	struct pair pair = open_ud_pair();
	struct ibv_wc wc = receive_one(pair);

	replace_ah(pair.near,
		   created(ibv_create_ah_from_wc(pair.near->pd, &wc, pair.near->grh_mr->addr,
						 adapter.port_number)));
	expect_usable(pair);
}

static void a_handle_may_be_destroyed_once_its_sends_have_completed(void)
{
	struct pair pair = open_ud_pair(.sends = 4);
	struct ibv_qp_attr attr = attributes_for(pair.near, IBV_QPS_RTR);

	for (uint32_t lap = 0; lap < 4; lap++) {
		order_recv(pair.far, .count = 4);
		order_send(pair.near, .count = 3, .options = UNSIGNALED);
		order_send(pair.near, .wr_id = 3);
		expect_send(pair.near, .wr_id = 3);
		replace_ah(pair.near, created(ibv_create_ah(pair.near->pd, &attr.ah_attr)));
		expect_recv(pair.far, .count = 4);
	}
	expect_idle(pair.near);
}

static void each_request_of_a_chain_has_its_own_destination(void)
{
	struct pair pair = open_ud_pair(), other = open_ud_pair();
	struct ibv_send_wr *chain = sends(pair.near, .count = 2);

	ORDER(other.far, .kind = ORDER_AIM, .address = pair.near->self);
	chain[0].wr.ud.remote_qpn = other.far->self.qp_num;
	chain[0].opcode = IBV_WR_SEND_WITH_IMM;
	chain[0].imm_data = htobe32(5);
	order_recv(other.far);
	order_recv(pair.far);
	submit_sends(pair.near, chain);
	expect_recv(other.far, .immediate = 5);
	expect_recv(pair.far);
}

static void a_datagram_with_another_qkey_is_dropped(void)
{
	struct pair pair = open_ud_pair();

	order_recv(pair.far, .length = 8);
	order_send(pair.near, .length = 1, .options = BAD_QKEY);
	order_send(pair.near, .wr_id = 1, .length = 2);
	expect_send(pair.near, .count = 2);
	expect_recv(pair.far, .length = 2);
}

static void a_qkey_can_be_changed_in_rts(void)
{
	struct pair pair = open_ud_pair();
	struct ibv_qp_attr attr = { .qkey = QKEY ^ KEY_DAMAGE };

	check_ok(ibv_modify_qp(pair.near->qp, &attr, IBV_QP_QKEY));
	order_recv(pair.near, .length = 8);
	order_send(pair.far, .length = 1);
	order_send(pair.far, .length = 2, .options = BAD_QKEY);
	expect_recv(pair.near, .length = 2);
}

static void a_qkey_with_the_top_bit_stands_for_the_senders_own(void)
{
	struct pair pair = open_ud_pair();
	struct ibv_send_wr *wr = sends(pair.near, .length = 1);

	wr->wr.ud.remote_qkey = OWN_QKEY;
	order_recv(pair.far, .length = 8);
	submit_sends(pair.near, wr);
	order_send(pair.near, .length = 2);
	expect_recv(pair.far, .length = 1);
}

static void a_datagram_that_finds_no_receive_is_lost_and_its_send_succeeds(void)
{
	struct pair pair = open_ud_pair();

	order_send(pair.near);
	expect_send(pair.near);
	settle();
	expect_usable(pair);
}

/* The specification lets its send succeed, with no packet. libmana refuses it. */
static void a_message_above_the_mtu_never_arrives(void)
{
	struct pair pair = open_ud_pair();
	uint32_t length = (128U << adapter.port.active_mtu) + 1;
	struct ibv_send_wr *bad, *wr = sends(pair.near, .length = length);
	int err;

	order_recv(pair.far, .length = length);
	err = submit(pair.near, wr, &bad);
	if (err || provider_is_libmana())
		check(err == EINVAL && bad == wr);
	else
		expect_send(pair.near);
	order_send(pair.near, .wr_id = 1, .length = 2);
	expect_send(pair.near, .wr_id = 1);
	expect_recv(pair.far, .length = 2);
}

static void a_modify_to_err_flushes_and_a_reset_mends(void)
{
	struct pair pair = open_ud_pair();

	order_recv(pair.near, .count = 3);
	move_to(pair.near, IBV_QPS_ERR);
	expect_recv(pair.near, .count = 3, FLUSHED);
	order_send(pair.near, .wr_id = 7, .options = UNSIGNALED);
	expect_send(pair.near, .wr_id = 7, FLUSHED);
	reconnect_pair(pair);
	expect_usable(pair);
}

static void a_bad_lkey_gives_loc_prot_err(void)
{
	struct pair pair = open_ud_pair();

	order_send(pair.near, .length = 8, .options = BAD_LKEY);
	order_send(pair.near, .wr_id = 1);
	expect_send(pair.near, .status = IBV_WC_LOC_PROT_ERR);
	expect_send(pair.near, .wr_id = 1, FLUSHED);
}

static void ud_and_rc_share_their_cqs(void)
{
	struct pair datagrams = open_ud_pair(.cqe = 4 * DEFAULT_DEPTH);
	struct pair connected = open_pair_on_cqs_of(datagrams.near);

	for (int round = 0; round < 2; round++) {
		expect_usable(datagrams);
		expect_usable(connected);
	}
}

const struct test_case ud_cases[] = {
	CASE(datagrams_of_up_to_the_mtu_arrive_intact),
	CASE_WR(datagrams_of_up_to_the_mtu_arrive_intact),
	CASE_CQ_EX(datagrams_of_up_to_the_mtu_arrive_intact),
	CASE_ALL_EXTENDED(datagrams_of_up_to_the_mtu_arrive_intact),
	CASE(a_datagram_carries_its_immediate),
	CASE_WR(a_datagram_carries_its_immediate),
	CASE(a_datagram_is_gathered_and_scattered),
	CASE(an_inline_datagram_needs_no_key_and_frees_its_buffer_at_once),
	CASE_WR(an_inline_datagram_needs_no_key_and_frees_its_buffer_at_once),
	CASE(the_grh_names_both_ends),
	CASE(a_handle_made_from_a_completion_reaches_the_sender),
	CASE(a_handle_may_be_destroyed_once_its_sends_have_completed),
	CASE(each_request_of_a_chain_has_its_own_destination),
	CASE_WR(each_request_of_a_chain_has_its_own_destination),
	CASE(a_datagram_with_another_qkey_is_dropped),
	CASE(a_qkey_can_be_changed_in_rts),
	CASE(a_qkey_with_the_top_bit_stands_for_the_senders_own),
	CASE(a_datagram_that_finds_no_receive_is_lost_and_its_send_succeeds),
	CASE(a_message_above_the_mtu_never_arrives),
	CASE(a_modify_to_err_flushes_and_a_reset_mends),
	CASE(a_bad_lkey_gives_loc_prot_err),
	CASE(ud_and_rc_share_their_cqs),
	{},
};
