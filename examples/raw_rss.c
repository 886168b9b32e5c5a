// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Raw Ethernet with RSS, through plain verbs. One device sends a UDP packet for each of 16 flows;
 * the other spreads them over 4 queues. It needs manae_N, CAP_NET_RAW, and both interfaces down.
 *
 *   cc raw_rss.c -libverbs -o raw_rss && ./raw_rss manae_0 SENDER-MAC manae_1 RECEIVER-MAC
 */
#include <err.h>
#include <errno.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <infiniband/verbs.h>

#define LOG_QUEUES 2
#define QUEUES (1 << LOG_QUEUES)
#define FLOWS 16
#define FIRST_PORT 5000
#define PATIENCE_S 30

/* Verbs report a failure either by NULL and errno, or by returning the errno. */
#define CREATE(call) ((call) ?: (err(1, "%s", #call), NULL))
#define DO(call) ((errno = (call)) ? err(1, "%s", #call) : (void)0)

struct __attribute__((packed)) packet {
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
	char payload[22];
};

static union slot {
	struct packet packet;
	char room[2048];
} slots[QUEUES + 1][FLOWS]; /* the last row is the sender's */

struct port {
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq;
	struct ibv_qp *send_qp;
};

/* The send QP is what claims the port, so a receiver needs one too. */
static struct port open_port(const char *name)
{
	struct ibv_device **devices = CREATE(ibv_get_device_list(NULL)), **device = devices;
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RAW_PACKET,
					 .cap = { .max_send_wr = FLOWS, .max_send_sge = 1 } };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_context *context;
	struct port port;

	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!*device)
		errx(1, "there is no device '%s'", name);
	context = CREATE(ibv_open_device(*device));
	ibv_free_device_list(devices);
	port.pd = CREATE(ibv_alloc_pd(context));
	port.mr = CREATE(ibv_reg_mr(port.pd, slots, sizeof(slots), IBV_ACCESS_LOCAL_WRITE));
	port.send_cq = CREATE(ibv_create_cq(context, FLOWS, NULL, NULL, 0));
	init.send_cq = init.recv_cq = port.send_cq;
	port.send_qp = CREATE(ibv_create_qp(port.pd, &init));
	DO(ibv_modify_qp(port.send_qp, &attr, IBV_QP_STATE | IBV_QP_PORT));
	for (attr.qp_state = IBV_QPS_RTR; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		DO(ibv_modify_qp(port.send_qp, &attr, IBV_QP_STATE));
	return port;
}

static void close_port(const struct port *port)
{
	struct ibv_context *context = port->pd->context;

	DO(ibv_destroy_qp(port->send_qp));
	DO(ibv_destroy_cq(port->send_cq));
	DO(ibv_dereg_mr(port->mr));
	DO(ibv_dealloc_pd(port->pd));
	ibv_close_device(context);
}

static void post_slot(const struct port *port, struct ibv_wq *wq, union slot *slot)
{
	struct ibv_sge sge = { (uintptr_t)slot, sizeof(*slot), port->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = (uintptr_t)slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	DO(ibv_post_wq_recv(wq, &wr, &bad));
}

/* On a MANA, each queue needs a CQ of its own. */
static struct ibv_wq *open_queue(const struct port *port, union slot *row)
{
	struct ibv_wq_init_attr init = { .wq_type = IBV_WQT_RQ, .max_wr = FLOWS, .max_sge = 1 };
	struct ibv_wq_attr ready = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = IBV_WQS_RDY };
	struct ibv_wq *wq;

	init.pd = port->pd;
	init.cq = CREATE(ibv_create_cq(port->pd->context, FLOWS, NULL, NULL, 0));
	wq = CREATE(ibv_create_wq(port->pd->context, &init));
	DO(ibv_modify_wq(wq, &ready));
	for (int i = 0; i < FLOWS; i++)
		post_slot(port, wq, &row[i]);
	return wq;
}

static struct ibv_qp *start_rss(const struct port *port, struct ibv_rwq_ind_table *table)
{
	uint8_t key[40] = "any forty bytes make a key for Toeplitz";
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = port->pd,
		.rwq_ind_tbl = table,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key,
				  IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 |
					  IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP },
	};

	return CREATE(ibv_create_qp_ex(port->pd->context, &attr));
}

static void send_flow(const struct port *port, const struct ether_header *ethernet, int flow)
{
	struct packet *packet = &slots[QUEUES][flow].packet;
	struct ibv_sge sge = { (uintptr_t)packet, sizeof(*packet), port->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_IP_CSUM
	};

	*packet = (struct packet){
		.ethernet = *ethernet,
		.ip = { .version = 4,
			.ihl = 5,
			.tot_len = htons(sizeof(*packet) - sizeof(*ethernet)),
			.ttl = 1,
			.protocol = IPPROTO_UDP,
			.saddr = htonl(0xc0000201), /* 192.0.2.1 */
			.daddr = htonl(0xc0000202) },
		.udp = { .source = htons(FIRST_PORT + flow),
			 .dest = htons(FIRST_PORT),
			 .len = htons(sizeof(packet->udp) + sizeof(packet->payload)) },
	};
	DO(ibv_post_send(port->send_qp, &wr, &bad));
}

/* Returns 1 for a packet of ours. Anything else that reaches the port is passed over. */
static int receive_one(const struct port *port, struct ibv_wq *wq, int queue)
{
	struct ibv_wc wc;
	union slot *slot;
	int is_ours;

	if (ibv_poll_cq(wq->cq, 1, &wc) != 1)
		return 0;
	slot = (union slot *)(uintptr_t)wc.wr_id;
	is_ours = wc.status == IBV_WC_SUCCESS && wc.byte_len == sizeof(slot->packet) &&
		  slot->packet.udp.dest == htons(FIRST_PORT);
	if (is_ours)
		printf("port %u: queue %d, checksums %s\n", ntohs(slot->packet.udp.source), queue,
		       wc.wc_flags & IBV_WC_IP_CSUM_OK ? "good" : "bad");
	post_slot(port, wq, slot);
	return is_ours;
}

int main(int argc, char **argv)
{
	struct ether_header ethernet = { .ether_type = htons(ETHERTYPE_IP) };
	struct ibv_wq *wqs[QUEUES];
	struct ibv_rwq_ind_table_init_attr table_attr = { LOG_QUEUES, .ind_tbl = wqs };
	struct ibv_rwq_ind_table *table;
	struct port sender, receiver;
	struct ibv_qp *rss;
	time_t deadline;

	if (argc != 5 || !ether_aton_r(argv[2], (struct ether_addr *)ethernet.ether_shost) ||
	    !ether_aton_r(argv[4], (struct ether_addr *)ethernet.ether_dhost))
		errx(2, "usage: raw_rss SENDER-DEVICE SENDER-MAC RECEIVER-DEVICE RECEIVER-MAC");
	sender = open_port(argv[1]);
	receiver = open_port(argv[3]);
	for (int queue = 0; queue < QUEUES; queue++)
		wqs[queue] = open_queue(&receiver, slots[queue]);
	table = CREATE(ibv_create_rwq_ind_table(receiver.pd->context, &table_attr));
	rss = start_rss(&receiver, table);

	for (int flow = 0; flow < FLOWS; flow++)
		send_flow(&sender, &ethernet, flow);
	deadline = time(NULL) + PATIENCE_S;
	for (int received = 0, queue = 0; received < FLOWS; queue = (queue + 1) % QUEUES) {
		received += receive_one(&receiver, wqs[queue], queue);
		if (time(NULL) > deadline)
			errx(1, "only %d of %d packets came", received, FLOWS);
	}

	DO(ibv_destroy_qp(rss));
	DO(ibv_destroy_rwq_ind_table(table));
	for (int queue = 0; queue < QUEUES; queue++) {
		struct ibv_cq *cq = wqs[queue]->cq;

		DO(ibv_destroy_wq(wqs[queue]));
		DO(ibv_destroy_cq(cq));
	}
	close_port(&receiver);
	close_port(&sender);
	return 0;
}
