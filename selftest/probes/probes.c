// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "probes.h"

const struct probe probes[] = {
	/* libmana takes these for granted, so each fails on a device that differs. */
	{ "loopback", .run = probe_loopback },
	{ "max-rd-atomic", .run = probe_max_rd_atomic },
	{ "fence", .run = probe_fence },
	{ "acknowledged-psn-arm", .run = probe_acknowledged_psn_arm },
	{ "arm-behind-producer", .run = probe_arm_behind_producer },

	/* These tell where a promise of libmana is weaker. */
	{ "receive-sleeper", .run = probe_receive_sleeper },
	{ "send-sleeper", .run = probe_send_sleeper },
	{ "psn-arm-delay", .run = probe_psn_arm_delay },
	{ "psn-arms-in-a-row", .run = probe_psn_arms_in_a_row },
	{ "psn-arm-before-err", .run = probe_psn_arm_before_err },

	/* libmana works under every reading of these that the model has. */
	{ "new-cq", .run = probe_new_cq },
	{ "repeated-cq-index", .run = probe_repeated_cq_index },
	{ "backward-cq-arm", .run = probe_backward_cq_arm },
	{ "unrung-cq", .run = probe_unrung_cq },
	{ "armed-psn", .run = probe_armed_psn },
	{ "second-psn-arm", .run = probe_second_psn_arm },
	{ "psn-arm-in-error", .run = probe_psn_arm_in_error },
	{ "nak-cqes", .run = probe_nak_cqes },
	{ "receive-credits", .run = probe_receive_credits },
	{ "trailer-read", .run = probe_trailer_read },
	{ "receive-position", .run = probe_receive_position },
	{ "receive-type", .run = probe_receive_type },
	{ "uc-send-position", .run = probe_uc_send_position },
	{ "error-cqes", .run = probe_error_cqes },
	{ "error-spread", .run = probe_error_spread },
	{ "send-error-queue", .run = probe_send_error_queue },
	{ "error-psn", .run = probe_error_psn },
	{ "qp-fatal", .run = probe_qp_fatal },
	{ "flush-cqes", .run = probe_flush_cqes },
	{ "uc-send-error", .run = probe_uc_send_error },
	{ "uc-bad-request", .run = probe_uc_bad_request },
	{ "illegal-modify", .run = probe_illegal_modify },
	{ "small-vport-field", .run = probe_small_vport_field, .is_ethernet = true },
	{ "receive-coalescing", .run = probe_receive_coalescing, .is_ethernet = true },

	/* UD rests on the first reading of the first two, and parts of it on the next two. */
	{ "ud-user-doorbell", .run = probe_ud_user_doorbell },
	{ "ud-address-key", .run = probe_ud_address_key },
	{ "ud-immediate", .run = probe_ud_immediate },
	{ "ud-sges", .run = probe_ud_sges },
	{ "ud-long-datagram", .run = probe_ud_long_datagram },
	{ "ud-send-error", .run = probe_ud_send_error },
	{},
};
