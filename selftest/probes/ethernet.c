// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Raw Ethernet. The kernel grants a raw QP only on a port that nothing else is using. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes.h"
#include "raw.h"

#define DEPTH 64
#define BURST 32
#define SLOT_BYTES 2048
#define FRAME_BYTES 64
#define ETHERTYPE_EXPERIMENT 0x88b5
#define RSS_KEY_BYTES 40

#define WQE_BYTES 64
#define WQE_ONE_SGE_LONG_OOB (1 | 6 << 8)
#define OOB_LONG_FORM 1
#define CQE_ONE_PACKET 1
#define CQE_COALESCED 2
#define CQE_SENT 32

struct port {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq;
	struct ibv_qp *send_qp;
	struct ether_addr mac;
};

static struct port probed, sender;

static void *allocate_ring(size_t bytes, void *unused)
{
	void *ring;

	return posix_memalign(&ring, sysconf(_SC_PAGESIZE), bytes) ? NULL : memset(ring, 0, bytes);
}

static void free_ring(void *ring, void *unused)
{
	free(ring);
}

static struct ibv_cq *create_cq(const struct port *port)
{
	struct ibv_cq *cq = created(ibv_create_cq(port->context, DEPTH, NULL, NULL, 0));

	defer(release_cq, cq);
	return cq;
}

static void claim_port(struct port *port, const char *name)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = port->send_cq,
		.recv_cq = port->send_cq,
		.cap = { .max_send_wr = DEPTH, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RAW_PACKET,
	};

	port->send_qp = ibv_create_qp(port->pd, &attr);
	if (!port->send_qp && errno == EPERM)
		fail("raw Ethernet needs CAP_NET_RAW");
	if (!port->send_qp && (errno == EBUSY || errno == ENODEV))
		fail("the port of %s is in use, and was left alone: its interface must be down",
		     name);
	if (!port->send_qp)
		fail("%s gives no raw QP: %s; name the manae device, if there is one", name,
		     strerror(errno));
	defer(release_qp, port->send_qp);
}

static void open_port(struct port *port, const struct port_choice *choice)
{
	const char *name = choice->device;
	/* Some kernels learn that a CQ is for Ethernet only from there being allocators. */
	struct manadv_ctx_allocators allocators = { allocate_ring, free_ring, NULL };
	const size_t bytes = (size_t)DEPTH * SLOT_BYTES;

	port->context = open_named_device(name);
	describe_adapter(port->context);
	if (!provider_is_libmana())
		fail("%s is not a MANA with libmana as its provider", name);
	port->mac = choice->mac;
	check_ok(manadv_set_context_attr(port->context, MANADV_CTX_ATTR_BUF_ALLOCATORS,
					 &allocators));
	port->pd = created(ibv_alloc_pd(port->context));
	defer(release_pd, port->pd);
	port->mr = created(ibv_reg_mr(port->pd, scratch(bytes), bytes, IBV_ACCESS_LOCAL_WRITE));
	defer(release_mr, port->mr);
	port->send_cq = create_cq(port);
	claim_port(port, name);
}

void open_ethernet_ports(const struct ethernet_choice *choice)
{
	if (choice->sender.device)
		open_port(&sender, &choice->sender);
	open_port(&probed, &choice->probed);
}

/* Every frame is for the probed port, so no other machine gets one. */
static struct ibv_sge write_frame(const struct port *from)
{
	struct ether_header *header = from->mr->addr;

	memcpy(header->ether_dhost, &probed.mac, ETH_ALEN);
	memcpy(header->ether_shost, &from->mac, ETH_ALEN);
	header->ether_type = htobe16(ETHERTYPE_EXPERIMENT);
	return (struct ibv_sge){ (uintptr_t)header, FRAME_BYTES, from->mr->lkey };
}

static bool long_form_is_sent(const struct manadv_qp *sq, struct raw_cq *cq, uint32_t short_field,
			      uint32_t long_field)
{
	uint32_t position = (cq->next - cq->ring.count) * WQE_BYTES;
	uint32_t *wqe = (uint32_t *)((uint8_t *)sq->sq_buf + position);
	struct ibv_sge frame = write_frame(&probed);

	wqe[1] = htole32(WQE_ONE_SGE_LONG_OOB);
	wqe[2] = htole32(OOB_LONG_FORM | cq->ring.cq_id << 8);
	wqe[3] = htole32((sq->sq_id & 0xfffc00) | short_field << 24);
	wqe[5] = htole32(long_field << 16);
	wqe[8] = htole32((uint32_t)frame.addr);
	wqe[9] = htole32(frame.addr >> 32);
	wqe[10] = htole32(frame.lkey);
	wqe[11] = htole32(frame.length);
	ring(DOORBELL_SQ, sq->sq_id, 0, position + WQE_BYTES);
	return field(await_cqe(cq).word[0], 5, 0) == CQE_SENT;
}

void probe_small_vport_field(void)
{
	struct manadv_qp sq;
	struct manadv_obj object = { .qp = { probed.send_qp, &sq } };
	struct raw_cq cq = view_cq(probed.send_cq);
	bool by_short, by_long;

	check_ok(manadv_init_obj(&object, MANADV_OBJ_QP));
	if (sq.tx_vp_offset == 0 || sq.tx_vp_offset > UINT8_MAX)
		skip("a tx_vp_offset of %u cannot tell the two fields apart", sq.tx_vp_offset);
	if (!long_form_is_sent(&sq, &cq, sq.tx_vp_offset, sq.tx_vp_offset))
		fail("a long descriptor with both fields set was dropped");
	by_short = long_form_is_sent(&sq, &cq, sq.tx_vp_offset, 0);
	by_long = long_form_is_sent(&sq, &cq, 0, sq.tx_vp_offset);
	if (by_short == by_long)
		observe(by_short ? "either" : "both");
	else
		observe(by_short ? "short" : "long");
}

static int release_wq(void *wq)
{
	return ibv_destroy_wq(wq);
}

static int release_table(void *table)
{
	return ibv_destroy_rwq_ind_table(table);
}

static void post_frame_buffers(struct ibv_wq *wq)
{
	for (uint32_t i = 0; i < DEPTH; i++) {
		struct ibv_sge sge = { (uintptr_t)probed.mr->addr + i * SLOT_BYTES, SLOT_BYTES,
				       probed.mr->lkey };
		struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

		check_ok(ibv_post_wq_recv(wq, &wr, &bad));
	}
}

static void start_receiving(struct ibv_cq *cq)
{
	struct ibv_wq_init_attr wq_attr = {
		.wq_type = IBV_WQT_RQ, .max_wr = DEPTH, .max_sge = 1, .pd = probed.pd, .cq = cq
	};
	struct ibv_wq_attr ready = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = IBV_WQS_RDY };
	struct ibv_wq *wq = created(ibv_create_wq(probed.context, &wq_attr));
	struct ibv_rwq_ind_table_init_attr table_attr = { .ind_tbl = &wq };
	uint8_t key[RSS_KEY_BYTES] = {};
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = probed.pd,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key, 0 },
	};

	defer(release_wq, wq);
	check_ok(ibv_modify_wq(wq, &ready));
	attr.rwq_ind_tbl = created(ibv_create_rwq_ind_table(probed.context, &table_attr));
	defer(release_table, attr.rwq_ind_tbl);
	defer(release_qp, created(ibv_create_qp_ex(probed.context, &attr)));
	post_frame_buffers(wq);
}

static void send_burst(void)
{
	struct ibv_sge frame = write_frame(&sender);
	struct ibv_send_wr chain[BURST], *bad;

	check_errno(try_start_qp(sender.send_qp, &(struct qp_path){ .port = 1 }), 0,
		    "ibv_modify_qp");
	for (int i = 0; i < BURST; i++)
		chain[i] = (struct ibv_send_wr){ .next = i + 1 < BURST ? &chain[i + 1] : NULL,
						 .sg_list = &frame,
						 .num_sge = 1,
						 .opcode = IBV_WR_SEND };
	check_ok(ibv_post_send(sender.send_qp, chain, &bad));
}

void probe_receive_coalescing(void)
{
	struct ibv_cq *cq;
	struct raw_cq raw;

	if (!sender.context)
		skip("receive-coalescing needs a burst of frames: see --sender");
	cq = create_cq(&probed);
	start_receiving(cq);
	send_burst();
	raw = view_cq(cq);
	for (int packets = 0; packets < BURST; packets++) {
		struct cqe cqe = await_cqe(&raw);
		uint32_t type = field(cqe.word[0], 5, 0);
		uint32_t second_length = field(cqe.word[5], 15, 0);

		check(type == CQE_ONE_PACKET || type == CQE_COALESCED);
		if (type == CQE_COALESCED && second_length) {
			observe("bursts");
			return;
		}
	}
	observe("never");
}
