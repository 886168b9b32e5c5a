// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a CQ answers its doorbell. The provider never polls or arms the CQ that is probed. */
#include "probes.h"
#include "raw.h"

#define ARM_BIT (1U << 31)
#define INDEX_LAPS 8
#define BURST 256

struct rig {
	struct pair pair;
	struct manadv_cq ring;
	uint32_t produced; /* the device's producer index */
};

static void produce_on(struct rig *rig, struct pair pair, uint32_t count)
{
	order_recv(pair.near, .count = count);
	order_send(pair.far, .count = count);
	expect_send(pair.far, .count = count);
	rig->produced += count;
}

static bool event_came(struct rig *rig)
{
	settle();
	return take_events(rig->pair.near, RECV_SIDE);
}

static struct rig open_rig(void)
{
	/* A ring that is made for a deep QP takes further ones too. */
	struct rig rig = { .pair = open_pair(.cqe = 1, .receives = BURST) };

	rig.ring = view_cq(rig.pair.near->cq[RECV_SIDE]).ring;
	rig.produced = rig.ring.count;
	produce_on(&rig, rig.pair, 4);
	return rig;
}

static struct rig open_disarmed_rig(void)
{
	struct rig rig = open_rig();

	event_came(&rig);
	return rig;
}

static void arm_behind(const struct rig *rig, uint32_t distance)
{
	uint32_t index = (rig->produced - distance) % (INDEX_LAPS * rig->ring.count);

	ring(DOORBELL_CQ, rig->ring.cq_id, 0, index | ARM_BIT);
}

void probe_new_cq(void)
{
	struct rig rig = open_rig();

	observe(event_came(&rig) ? "armed" : "unarmed");
}

static void check_arm_behind_fires(struct rig *rig)
{
	arm_behind(rig, 1);
	if (!event_came(rig))
		fail("an arm behind the producer raised no event");
}

void probe_arm_behind_producer(void)
{
	struct rig rig = open_disarmed_rig();

	check_arm_behind_fires(&rig);
	observe("fires");
}

void probe_repeated_cq_index(void)
{
	struct rig rig = open_disarmed_rig();

	check_arm_behind_fires(&rig);
	arm_behind(&rig, 1);
	observe(event_came(&rig) ? "honoured" : "ignored");
}

bool honours_backward_arm(void)
{
	struct rig rig = open_disarmed_rig();

	arm_behind(&rig, 0);
	if (event_came(&rig))
		fail("an arm at the producer raised an event with no new CQE");
	arm_behind(&rig, 1);
	return event_came(&rig);
}

void probe_backward_cq_arm(void)
{
	observe(honours_backward_arm() ? "honoured" : "ignored");
}

/* The provider chooses a QP's ring, and another one would make this look harmless. */
static void check_newest_is_in_the_ring(const struct rig *rig)
{
	struct raw_cq newest = { rig->ring, rig->produced - 1 };
	struct cqe cqe;

	settle();
	if (!read_cqe(&newest, &cqe))
		fail("a QP's CQEs went to another ring than the probed one");
}

void probe_unrung_cq(void)
{
	struct rig rig = open_disarmed_rig();

	/* Only a poll would free receive slots, so each burst takes a new QP. */
	while (rig.produced <= (1 + INDEX_LAPS) * rig.ring.count) {
		produce_on(&rig, open_pair_on_cqs_of(rig.pair.near, .receives = BURST), BURST);
		check_newest_is_in_the_ring(&rig);
	}
	if (event_came(&rig))
		fail("a CQ that was not armed raised an event");
	arm_behind(&rig, 0);
	produce_on(&rig, rig.pair, 1);
	observe(event_came(&rig) ? "harmless" : "loses-arm");
}
