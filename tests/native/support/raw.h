/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Raw Ethernet queues, made as DPDK makes them. */
#ifndef RAW_H
#define RAW_H

#include "allocator.h"

#define HASH_KEY_BYTES 40
#define RAW_BUFFER_BYTES 65536

extern uint8_t hash_key[HASH_KEY_BYTES];

struct raw_port {
	struct ibv_context *context;
	struct allocator *allocator; /* NULL if the provider allocates */
	struct ibv_pd *pd;
	struct ibv_pd *domain; /* the parent domain that names the port, or else pd */
	uint8_t *buffer;
	struct ibv_mr *mr;
};

struct ibv_pd *try_alloc_port_domain(struct ibv_pd *pd, uintptr_t port_number);
/* With allocators and a parent domain. */
struct raw_port *open_port_like_dpdk(unsigned int adapter, unsigned int port_number);
/* Port 1, with no manadv call; but Linux 6.12 learns a CQ's kind only from the allocators. */
struct raw_port *open_plain_port(unsigned int adapter);

struct ibv_qp_init_attr raw_qp_attr(struct ibv_cq *cq, uint32_t requests, uint32_t sges);
struct ibv_wq_init_attr wq_attr(const struct raw_port *port, struct ibv_cq *cq, uint32_t requests,
				uint32_t sges);
struct ibv_qp_init_attr_ex rss_qp_attr(const struct raw_port *port,
				       struct ibv_rwq_ind_table *table);
struct ibv_rwq_ind_table *try_create_table(struct ibv_wq **wqs, uint32_t log_size);

/* Each of these two gets a CQ of its own. */
struct ibv_qp *create_raw_qp(const struct raw_port *port, uint32_t requests, uint32_t sges);
struct ibv_wq *create_wq(const struct raw_port *port, uint32_t requests, uint32_t sges);
struct ibv_qp *create_rss_qp(const struct raw_port *port, struct ibv_rwq_ind_table *table);

/* On port 1. Returns an errno, and asserts nothing. */
int try_move_raw_qp(struct ibv_qp *qp, enum ibv_qp_state state);
/* From RESET to RTS. */
void start_raw_qp(struct ibv_qp *qp);

#endif
