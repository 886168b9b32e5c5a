// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Where a datagram goes, and what its receiver learns of where it came from. */
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <sys/mman.h>

#include "support/datagrams.h"
#include "support/frames.h"

#define RECEIVE_BYTES 200
#define ETHERNET_HEADER_BYTES 14
#define IPV4_IN_GID 12
#define IPV4_IN_GRH 20

static union ibv_gid gid_of(const struct endpoint *endpoint, uint8_t index)
{
	return address_of_peer(endpoint, index).grh.dgid;
}

static struct ibv_wc send_by(struct endpoint *client, struct ibv_ah_attr attr)
{
	client->ah = own(ibv_create_ah(client->pd, &attr));
	post_recv(client->peer, .length = RECEIVE_BYTES);
	post_send(client);
	expect_success(client->send_cq, 0);
	return expect_datagram(client->peer, client);
}

static void an_ipv6_grh_has_the_addresses_and_the_route_of_the_handle(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;
	const struct ibv_grh *grh = (const struct ibv_grh *)server->buffer;
	struct ibv_ah_attr attr = address_of_peer(server, IPV6_GID);

	attr.grh.hop_limit = 17;
	attr.grh.traffic_class = 0xb8;
	assert_int_equal(send_by(client, attr).sl, SL_OF_IPV6);
	assert_int_equal(be32toh(grh->version_tclass_flow) >> 20, 0x6b8);
	assert_int_equal(grh->hop_limit, 17);
	assert_memory_equal(&grh->sgid, gid_of(client, IPV6_GID).raw, sizeof(grh->sgid));
	assert_memory_equal(&grh->dgid, gid_of(server, IPV6_GID).raw, sizeof(grh->dgid));
}

static void an_ipv4_header_ends_the_grh(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;
	const struct iphdr *ip = (const struct iphdr *)(server->buffer + GRH_BYTES) - 1;
	struct ibv_ah_attr attr = address_of_peer(server, IPV4_GID);

	attr.grh.hop_limit = 17;
	attr.grh.traffic_class = 0xb8;
	assert_int_equal(send_by(client, attr).sl, SL_OF_IPV4);
	assert_int_equal(ip->version, 4);
	assert_int_equal(ip->tos, 0xb8);
	assert_int_equal(ip->ttl, 17);
	assert_memory_equal(&ip->saddr, gid_of(client, IPV4_GID).raw + IPV4_IN_GID, 4);
	assert_memory_equal(&ip->daddr, gid_of(server, IPV4_GID).raw + IPV4_IN_GID, 4);
}

/* Returns the GRH of a datagram that has arrived, and is not polled yet. */
static uint8_t *deliver_by(struct endpoint *client, uint8_t gid_index)
{
	client->ah = create_ah(client, client->peer, gid_index);
	post_recv(client->peer, .length = RECEIVE_BYTES);
	post_send(client);
	expect_success(client->send_cq, 0);
	return client->peer->buffer;
}

/* The model clears the half that IPv4 does not use. An adapter need not, so the test undoes it. */
static void ipv4_is_told_behind_what_an_ipv6_datagram_left_in_the_buffer(void **state)
{
	struct endpoint *client = datagram_pair();
	uint8_t left[IPV4_IN_GRH];

	memcpy(left, deliver_by(client, IPV6_GID), sizeof(left));
	assert_int_equal(expect_datagram(client->peer, client).sl, SL_OF_IPV6);
	memcpy(deliver_by(client, IPV4_GID), left, sizeof(left));
	assert_int_equal(expect_datagram(client->peer, client).sl, SL_OF_IPV4);
}

/* That byte belongs to the source address, and no adapter of the stand-in has such a one. */
static void ipv6_is_told_although_its_second_half_begins_like_an_ipv4_header(void **state)
{
	struct endpoint *client = datagram_pair();

	deliver_by(client, IPV6_GID)[IPV4_IN_GRH] = 0x45;
	assert_int_equal(expect_datagram(client->peer, client).sl, SL_OF_IPV6);
}

static void a_frame_has_the_peers_mac_and_the_udp_port_of_its_flow_label(void **state)
{
	static const uint8_t mac[] = STANDIN_MAC(1, 1);
	struct endpoint *client = datagram_pair();
	struct ibv_ah_attr attr = address_of_peer(client->peer, IPV4_GID);
	struct udphdr udp;

	attr.grh.flow_label = 0x12345;
	capture_frames();
	send_by(client, attr);
	assert_int_equal(captured_count(), 1);
	assert_memory_equal(captured(0)->bytes, mac, sizeof(mac));
	memcpy(&udp, captured(0)->bytes + ETHERNET_HEADER_BYTES + sizeof(struct iphdr),
	       sizeof(udp));
	assert_int_equal(be16toh(udp.source), ibv_flow_label_to_udp_sport(0x12345));
}

static void a_handle_made_from_a_completion_reaches_the_sender(void **state)
{
	for (uint8_t gid_index = IPV6_GID; gid_index <= IPV4_GID; gid_index++) {
		struct endpoint *client = datagram_pair(), *server = client->peer;
		struct ibv_wc wc = send_by(client, address_of_peer(server, gid_index));

		server->ah = own(ibv_create_ah_from_wc(server->pd, &wc,
						       (struct ibv_grh *)server->buffer, 1));
		post_recv(client, .length = RECEIVE_BYTES);
		post_send(server, .offset = 1000);
		assert_int_equal(expect_datagram(client, server, .remote_offset = 1000).sl, wc.sl);
	}
}

static void each_request_of_a_chain_has_its_own_destination(void **state)
{
	struct endpoint *client = datagram_pair();
	struct endpoint *servers[] = { client->peer, datagram_pair(.qkey = 7)->peer,
				       datagram_pair(.qkey = 8), client };
	struct send_wr *chain = build_send_chain(client, 2 * COUNT_OF(servers), REQUEST());

	for (size_t i = 0; i < 2 * COUNT_OF(servers); i++) {
		struct endpoint *server = servers[i / 2];

		chain[i].wr.wr.ud.ah = create_ah(client, server, i % 2 ? IPV4_GID : IPV6_GID);
		chain[i].wr.wr.ud.remote_qpn = server->qp->qp_num;
		chain[i].wr.wr.ud.remote_qkey = server->options.qkey;
		chain[i].sges->length = i;
		post_recv(server, .wr_id = i, .length = RECEIVE_BYTES, .offset = (i + 1) * 1000);
	}
	post_built(client, chain);
	for (size_t i = 0; i < 2 * COUNT_OF(servers); i++) {
		struct ibv_wc wc = expect_datagram(servers[i / 2], client, .wr_id = i, .length = i,
						   .offset = (i + 1) * 1000);

		assert_int_equal(wc.sl, i % 2 ? SL_OF_IPV4 : SL_OF_IPV6);
	}
}

static void a_handle_may_be_destroyed_once_its_sends_have_completed(void **state)
{
	struct endpoint *client = datagram_pair(.send_wr = 4), *server = client->peer;

	for (uint64_t round = 0; round < 20; round++) {
		post_recvs(server, 2, .length = RECEIVE_BYTES);
		post_send(client, .flags = 0);
		post_send(client, .wr_id = round);
		expect_success(client->send_cq, round);
		destroy(client->ah);
		client->ah = create_ah(client, server, round % 2);
		expect_datagram(server, client);
		expect_datagram(server, client, .wr_id = 1);
	}
}

static void send_with_qkey(const struct endpoint *client, uint32_t qkey, bool arrives)
{
	struct send_wr send;

	build_send(&send, client, REQUEST());
	send.wr.wr.ud.remote_qkey = qkey;
	post_built(client, &send);
	expect_success(client->send_cq, 0);
	if (arrives) {
		expect_datagram(client->peer, client);
		post_recv(client->peer, .length = RECEIVE_BYTES);
	}
	expect_no_completion(client->peer->recv_cq);
}

static void set_qkey(const struct endpoint *endpoint, uint32_t qkey)
{
	struct ibv_qp_attr attr = { .qkey = qkey };
	struct ibv_qp_init_attr init;

	assert_int_equal(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_QKEY), 0);
	attr.qkey = 0;
	assert_int_equal(ibv_query_qp(endpoint->qp, &attr, IBV_QP_QKEY, &init), 0);
	assert_int_equal(attr.qkey, qkey);
	assert_int_equal(init.qp_type, IBV_QPT_UD);
}

static void only_the_receivers_present_qkey_gets_in(void **state)
{
	struct endpoint *client = datagram_pair();

	post_recv(client->peer, .length = RECEIVE_BYTES);
	send_with_qkey(client, QKEY + 1, false);
	send_with_qkey(client, QKEY, true);
	set_qkey(client->peer, 5);
	send_with_qkey(client, QKEY, false);
	send_with_qkey(client, 5, true);
}

static void a_qkey_with_the_top_bit_stands_for_the_senders_own(void **state)
{
	struct endpoint *client = datagram_pair();

	post_recv(client->peer, .length = RECEIVE_BYTES);
	send_with_qkey(client, OWN_QKEY | 99, true);
	set_qkey(client, 5);
	send_with_qkey(client, OWN_QKEY | QKEY, false);
	set_qkey(client->peer, 5);
	send_with_qkey(client, OWN_QKEY, true);

	standin_fail_command(1, ENOSR);
	assert_int_equal(ibv_modify_qp(client->qp, &(struct ibv_qp_attr){ .qkey = 6 }, IBV_QP_QKEY),
			 ENOSR);
	send_with_qkey(client, OWN_QKEY, true);
}

static void a_datagram_for_no_ud_qp_is_lost_and_its_send_succeeds(void **state)
{
	struct endpoint *client = datagram_pair(), *connected = connect_pair()->peer;
	const uint32_t numbers[] = { connected->qp->qp_num, 0xabcdef };
	struct send_wr send;

	post_recv(connected, .length = RECEIVE_BYTES);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		build_send(&send, client, REQUEST());
		send.wr.wr.ud.remote_qpn = numbers[i];
		post_built(client, &send);
		expect_success(client->send_cq, 0);
	}
	expect_no_completion(connected->recv_cq);
	expect_traffic(client);
}

static void receive_into(const struct endpoint *server, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	assert_int_equal(ibv_post_recv(server->qp, &wr, &bad), 0);
	post_send(server->peer);
	expect_success(server->peer->send_cq, 0);
}

/* The provider reads the kind of IP from the GRH, and such an SGE holds no address to read. */
static void a_region_with_addresses_of_its_own_gets_its_datagram_but_no_sl(void **state)
{
	struct endpoint *server = datagram_pair()->peer;
	struct ibv_mr *mr = own(
		ibv_reg_mr_iova(server->pd, server->buffer, 4096, 0x1000, IBV_ACCESS_LOCAL_WRITE));

	receive_into(server, (struct ibv_sge){ 0x1000 + 300, RECEIVE_BYTES, mr->lkey });
	assert_int_equal(expect_datagram(server, server->peer, .offset = 300).sl, 0);
}

/* Returns the MR of a page that holds an unpolled datagram, and can no longer be read. */
static struct ibv_mr *receive_and_unmap(const struct endpoint *server)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = own(ibv_reg_mr(server->pd, page, 4096, IBV_ACCESS_LOCAL_WRITE));

	receive_into(server, (struct ibv_sge){ (uintptr_t)page, RECEIVE_BYTES, mr->lkey });
	assert_int_equal(munmap(page, 4096), 0);
	return mr;
}

static void a_datagram_completes_although_its_region_is_gone_before_the_poll(void **state)
{
	struct endpoint *server = datagram_pair()->peer;

	destroy(receive_and_unmap(server));
	assert_int_equal(expect_success(server->recv_cq, 0).byte_len, GRH_BYTES + 64);
}

/* An MR keeps its pages pinned, so programs get away with freeing a buffer first. */
static void a_teardown_reads_no_buffer_of_an_unpolled_datagram(void **state)
{
	struct endpoint *server = datagram_pair()->peer;

	receive_and_unmap(server);
	move_to_state(server, IBV_QPS_ERR);
	move_to_state(server, IBV_QPS_RESET);
	destroy(server->qp);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_ipv6_grh_has_the_addresses_and_the_route_of_the_handle),
		TEST(an_ipv4_header_ends_the_grh),
		TEST(ipv4_is_told_behind_what_an_ipv6_datagram_left_in_the_buffer),
		TEST(ipv6_is_told_although_its_second_half_begins_like_an_ipv4_header),
		TEST(a_frame_has_the_peers_mac_and_the_udp_port_of_its_flow_label),
		TEST(a_handle_made_from_a_completion_reaches_the_sender),
		TEST(each_request_of_a_chain_has_its_own_destination),
		TEST(a_handle_may_be_destroyed_once_its_sends_have_completed),
		TEST(only_the_receivers_present_qkey_gets_in),
		TEST(a_qkey_with_the_top_bit_stands_for_the_senders_own),
		TEST(a_datagram_for_no_ud_qp_is_lost_and_its_send_succeeds),
		TEST(a_region_with_addresses_of_its_own_gets_its_datagram_but_no_sl),
		TEST(a_datagram_completes_although_its_region_is_gone_before_the_poll),
		TEST(a_teardown_reads_no_buffer_of_an_unpolled_datagram),
	};

	return RUN(tests, argv);
}
