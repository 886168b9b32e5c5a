/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The books of one queue with a CQ to itself, whose requests are signaled and numbered from 0. */
#ifndef TALLY_H
#define TALLY_H

#include "support/fixture.h"

struct tally {
	struct ibv_cq *cq;
	unsigned int posted, succeeded, failed;
};

/* Polls what is there. Each request must complete once, in order, and none succeed after an error.
 */
void tally_poll(struct tally *tally);
/* Runs the device until all that was posted has completed, and expects no more. */
void tally_drain(struct tally *tally);

#endif
