// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tally.h"

static void enter(struct tally *tally, struct ibv_wc wc)
{
	assert_int_equal(wc.wr_id, tally->succeeded + tally->failed);
	assert_true(wc.wr_id < tally->posted);
	if (tally->failed)
		assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
	if (wc.status)
		tally->failed++;
	else
		tally->succeeded++;
}

void tally_poll(struct tally *tally)
{
	struct ibv_wc wc;
	int polled;

	while ((polled = ibv_poll_cq(tally->cq, 1, &wc)) == 1)
		enter(tally, wc);
	assert_int_equal(polled, 0);
}

void tally_drain(struct tally *tally)
{
	while (tally->succeeded + tally->failed < tally->posted)
		enter(tally, await_completion(tally->cq));
	expect_no_completion(tally->cq);
}
