/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Probes of what no public source says about a MANA. Each learns only from the device, and reports
 * one word through observe(). Where the model has a switch, the name and the words are the
 * switch's.
 */
#ifndef SELFTEST_PROBES_H
#define SELFTEST_PROBES_H

#include <net/ethernet.h>
#include <stdbool.h>

struct probe {
	const char *name;
	void (*run)(void);
	bool is_ethernet;
};

/* Ended by one with no name. */
extern const struct probe probes[];

struct port_choice {
	const char *device; /* NULL for none */
	struct ether_addr mac;
};

struct ethernet_choice {
	struct port_choice probed;
	struct port_choice sender;
};

/* What open_adapter() is to the RDMA probes. It fails if a port is in use. */
void open_ethernet_ports(const struct ethernet_choice *choice);

/* cq_arming.c */
bool honours_backward_arm(void);
void probe_new_cq(void);
void probe_arm_behind_producer(void);
void probe_repeated_cq_index(void);
void probe_backward_cq_arm(void);
void probe_unrung_cq(void);

/* psn_arming.c */
bool honours_second_psn_arm(void);
void probe_acknowledged_psn_arm(void);
void probe_armed_psn(void);
void probe_second_psn_arm(void);
void probe_psn_arm_in_error(void);
void probe_nak_cqes(void);
void probe_receive_credits(void);

/* psn_search.c */
void probe_psn_arm_delay(void);
void probe_psn_arms_in_a_row(void);
void probe_psn_arm_before_err(void);

/* failures.c */
void probe_receive_sleeper(void);
void probe_send_sleeper(void);
void probe_error_cqes(void);
void probe_error_spread(void);
void probe_qp_fatal(void);
void probe_send_error_queue(void);
void probe_error_psn(void);
void probe_flush_cqes(void);
void probe_uc_send_error(void);
void probe_uc_bad_request(void);
void probe_illegal_modify(void);

/* cqe_fields.c */
void probe_receive_position(void);
void probe_receive_type(void);
void probe_uc_send_position(void);

/* datagrams.c */
void probe_ud_user_doorbell(void);
void probe_ud_address_key(void);
void probe_ud_immediate(void);
void probe_ud_sges(void);
void probe_ud_long_datagram(void);
void probe_ud_send_error(void);

/* trailer.c */
void probe_trailer_read(void);

/* assumptions.c */
void probe_loopback(void);
void probe_max_rd_atomic(void);
void probe_fence(void);

/* ethernet.c */
void probe_small_vport_field(void);
void probe_receive_coalescing(void);

#endif
