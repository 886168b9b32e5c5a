// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A pass over the QPs is cut into rounds. Before each, the benchmark writes all of its own that the
 * round will use, so the misses that a meter sees are the provider's.
 */
#include <stdlib.h>

#include "play.h"

#define OTHER_BYTES (4 << 20)

static void touch_other_memory(void)
{
	static volatile uint8_t other[OTHER_BYTES];

	for (size_t at = 0; at < sizeof(other); at += LINE_BYTES)
		other[at]++;
}

static void shuffle_qps(struct rig *rig)
{
	for (int left = rig->shape.qps; left > 1; left--) {
		struct rig_qp *chosen = &rig->endpoints[nrand48(rig->seed) % left];
		struct rig_qp last = rig->endpoints[left - 1];

		rig->endpoints[left - 1] = *chosen;
		*chosen = last;
	}
}

/* QPs may complete in any order. A sum of these shows that each did once, and needs no table. */
static uint64_t fingerprint(uint32_t qp_num)
{
	uint64_t mixed = qp_num * 0x9e3779b97f4a7c15;

	return mixed * (mixed >> 32);
}

static double post_on_each(const struct row *row, struct rig *rig, meter_fn *meter)
{
	double figure = 0;

	for (int i = 0; i < rig->shape.qps; i += ROUND) {
		rig_deal(rig, row->opcode, 1);
		figure += meter(is_of_sends(row->step) ? post_sends : post_receives, rig, 1);
	}
	return figure;
}

static void complete_each(const struct row *row, struct rig *rig)
{
	for (int i = 0; i < rig->shape.qps; i += ROUND) {
		rig_deal(rig, row->opcode, 1);
		if (is_of_sends(row->step))
			rig_acknowledge(rig, ROUND, 1);
		else
			rig_deliver(rig, ROUND);
	}
}

static double poll_each(const struct row *row, struct rig *rig, meter_fn *meter)
{
	uint64_t unmatched = 0;
	double figure = 0;

	for (int i = 0; i < rig->shape.qps; i += ROUND) {
		rig_spoil_completions(rig, ROUND);
		figure += meter(is_of_sends(row->step) ? poll_sends : poll_receives, rig, BURST);
		rig_check_completions(rig, ROUND, 1);
		for (int k = 0; k < ROUND; k++)
			unmatched += fingerprint(rig->completions[k].qp_num);
	}
	for (int i = 0; i < rig->shape.qps; i++)
		unmatched -= fingerprint(rig->endpoints[i].qp->qp_num);
	stop_unless(!unmatched, "completing one request of each QP");
	return figure;
}

double play_cold(const struct row *row, struct rig *rig, meter_fn *meter)
{
	double figure;

	shuffle_qps(rig);
	rig->first_wr_id++;
	if (is_a_post(row->step)) {
		touch_other_memory();
		figure = post_on_each(row, rig, meter);
		complete_each(row, rig);
		poll_each(row, rig, meter_nothing);
	} else {
		post_on_each(row, rig, meter_nothing);
		complete_each(row, rig);
		touch_other_memory();
		figure = poll_each(row, rig, meter);
	}
	return figure / rig->shape.qps;
}
