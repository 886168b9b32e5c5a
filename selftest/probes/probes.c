// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "probes.h"

#include <stddef.h>

const struct probe probes[] = {
	{ "new-cq", PROBE_RDMA, .run = probe_new_cq },
	{ "repeated-cq-index", PROBE_RDMA, .run = probe_repeated_cq_index },
	{ "backward-cq-arm", PROBE_RDMA, .run = probe_backward_cq_arm },
	{ "unrung-cq", PROBE_RDMA, .run = probe_unrung_cq },
	{ "small-vport-field", PROBE_ETHERNET, .run = probe_small_vport_field },
	{ "receive-coalescing", PROBE_ETHERNET, .run = probe_receive_coalescing },

	/* The provider takes these for granted, so each fails on a device that differs. */
	{ "arm-behind-producer", PROBE_RDMA, .run = probe_arm_behind_producer },
	{},
};
