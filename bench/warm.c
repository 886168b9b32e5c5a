// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "play.h"

static double play_bursts(const struct row *row, struct rig *rig, meter_fn *meter)
{
	double figure = 0;

	for (int i = 0; i < ROUND; i += BURST) {
		rig_spoil_completions(rig, BURST);
		rig_deliver(rig, BURST);
		figure += meter(row->work, rig, row->batch);
		rig_check_completions(rig, BURST, row->batch);
	}
	return figure;
}

static double play_exchanges(const struct row *row, struct rig *rig, meter_fn *meter)
{
	double figure;

	rig_deal(rig, row->opcode, 1);
	rig_withhold_replies(rig);
	rig_spoil_completions(rig, 2 * ROUND);
	figure = meter(row->work, rig, row->batch);
	rig_check_completions(rig, 2 * ROUND, 1);
	for (int i = 0; i < 2 * ROUND; i += 2)
		stop_unless((rig->completions[i].opcode ^ rig->completions[i + 1].opcode) ==
				    (IBV_WC_SEND ^ IBV_WC_RECV),
			    "completing a send and a receive");
	return figure;
}

static double play_round(const struct row *row, struct rig *rig, meter_fn *meter)
{
	bool sends = is_of_sends(row->step), posts = is_a_post(row->step);
	int chain = posts ? row->batch : 1;
	double figure = 0;

	rig_deal(rig, row->opcode, chain);
	if (row->step == NO_REQUESTS)
		return meter(row->work, rig, row->batch);

	if (posts)
		figure = meter(row->work, rig, row->batch);
	else
		(sends ? post_sends : post_receives)(rig, 1);
	rig_spoil_completions(rig, ROUND);
	if (sends)
		rig_acknowledge(rig, ROUND, row->sends_per_cqe ?: ROUND);
	else
		rig_deliver(rig, ROUND);
	if (posts)
		(sends ? poll_sends : poll_receives)(rig, ROUND);
	else
		figure = meter(row->work, rig, row->batch);

	rig_check_completions(rig, ROUND, chain);
	return figure;
}

double play_warm(const struct row *row, struct rig *rig, meter_fn *meter)
{
	if (row->step == POLL_AND_REPOST)
		return play_bursts(row, rig, meter) / ROUND;
	if (row->step == REQUEST_AND_REPLY)
		return play_exchanges(row, rig, meter) / ROUND;
	return play_round(row, rig, meter) / ROUND;
}
