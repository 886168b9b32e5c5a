// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "raw.h"

#include "common/qp_states.h"

static const struct qp_path first_port = { .port = 1 };

uint8_t hash_key[HASH_KEY_BYTES];

struct ibv_pd *try_alloc_port_domain(struct ibv_pd *pd, uintptr_t port_number)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.pd_context = (void *)port_number,
	};

	return ibv_alloc_parent_domain(pd->context, &attr);
}

static struct raw_port *open_port(unsigned int adapter, bool with_allocator)
{
	struct raw_port *port = allocate(sizeof(*port));

	fill_randomly(hash_key, sizeof(hash_key), 1);
	port->allocator = with_allocator ? create_allocator() : NULL;
	port->context = open_ethernet(adapter);
	if (with_allocator)
		use_allocator(port->context, port->allocator);
	port->domain = port->pd = own(ibv_alloc_pd(port->context));
	port->buffer = allocate(RAW_BUFFER_BYTES);
	port->mr =
		own(ibv_reg_mr(port->pd, port->buffer, RAW_BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE));
	return port;
}

struct raw_port *open_port_like_dpdk(unsigned int adapter, unsigned int port_number)
{
	struct raw_port *port = open_port(adapter, true);

	port->domain = own(try_alloc_port_domain(port->pd, port_number));
	return port;
}

struct raw_port *open_plain_port(unsigned int adapter)
{
	return open_port(adapter, !kernel_has("ethernet-device"));
}

struct ibv_qp_init_attr raw_qp_attr(struct ibv_cq *cq, uint32_t requests, uint32_t sges)
{
	return (struct ibv_qp_init_attr){ .send_cq = cq,
					  .recv_cq = cq,
					  .cap = { .max_send_wr = requests, .max_send_sge = sges },
					  .qp_type = IBV_QPT_RAW_PACKET };
}

struct ibv_wq_init_attr wq_attr(const struct raw_port *port, struct ibv_cq *cq, uint32_t requests,
				uint32_t sges)
{
	return (struct ibv_wq_init_attr){ .wq_type = IBV_WQT_RQ,
					  .max_wr = requests,
					  .max_sge = sges,
					  .pd = port->domain,
					  .cq = cq };
}

struct ibv_qp_init_attr_ex rss_qp_attr(const struct raw_port *port, struct ibv_rwq_ind_table *table)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_RX_HASH | IBV_QP_INIT_ATTR_IND_TABLE,
		.pd = port->domain,
		.rwq_ind_tbl = table,
		.rx_hash_conf = { .rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
				  .rx_hash_key_len = HASH_KEY_BYTES,
				  .rx_hash_key = hash_key,
				  .rx_hash_fields_mask =
					  IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 },
	};
}

struct ibv_rwq_ind_table *try_create_table(struct ibv_wq **wqs, uint32_t log_size)
{
	struct ibv_rwq_ind_table_init_attr attr = { .log_ind_tbl_size = log_size, .ind_tbl = wqs };

	return ibv_create_rwq_ind_table(wqs[0]->context, &attr);
}

struct ibv_qp *create_raw_qp(const struct raw_port *port, uint32_t requests, uint32_t sges)
{
	struct ibv_qp_init_attr attr =
		raw_qp_attr(create_cq(port->context, (int)requests), requests, sges);

	return own(ibv_create_qp(port->domain, &attr));
}

struct ibv_wq *create_wq(const struct raw_port *port, uint32_t requests, uint32_t sges)
{
	struct ibv_wq_init_attr attr =
		wq_attr(port, create_cq(port->context, (int)requests), requests, sges);

	return own(ibv_create_wq(port->context, &attr));
}

struct ibv_qp *create_rss_qp(const struct raw_port *port, struct ibv_rwq_ind_table *table)
{
	struct ibv_qp_init_attr_ex attr = rss_qp_attr(port, table);

	return own(ibv_create_qp_ex(port->context, &attr));
}

int try_move_raw_qp(struct ibv_qp *qp, enum ibv_qp_state state)
{
	return try_move_qp(qp, &first_port, state);
}

void start_raw_qp(struct ibv_qp *qp)
{
	assert_int_equal(try_start_qp(qp, &first_port), 0);
}
