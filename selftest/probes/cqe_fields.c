// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The bits of a successful CQE that Microsoft's drivers do not compare. */
#include "probes.h"
#include "rnic.h"

#define WRITE_WQE_UNITS 2
#define CQE_DATAGRAM 1

static struct cqe first_receive(void)
{
	struct watched watched = open_watched();

	order_recv(watched.near, .wr_id = 0);
	order_send(watched.far, .wr_id = 0);
	return await_cqe(&watched.cq[RECV_SIDE]);
}

void probe_receive_position(void)
{
	uint32_t position = first_receive().word[4];

	if (field(position, 31, 5))
		observe("other: the first receive is at %#x", position);
	else
		observe(position ? "low-bits-set" : "exact");
}

void probe_receive_type(void)
{
	struct cqe cqe = first_receive();

	if (cqe_type(&cqe) == CQE_ERROR)
		fail("a plain SEND gave the vendor error %#x", field(cqe.word[0], 17, 8));
	if (cqe_type(&cqe) == CQE_RECEIVED)
		observe("send");
	else
		observe(cqe_type(&cqe) == CQE_DATAGRAM ? "datagram" : "unlisted");
}

/* Of the second send, as a field that is always zero would be right for the first. */
void probe_uc_send_position(void)
{
	struct watched watched = open_watched(.features = USE_UC);
	uint32_t units;

	order_write(watched.near, .length = 8, .count = 2);
	await_type(&watched.cq[SEND_SIDE], CQE_UC_SENT);
	units = field(await_type(&watched.cq[SEND_SIDE], CQE_UC_SENT).word[1], 31, 5);
	if (field(units, 23, 0) != WRITE_WQE_UNITS)
		observe("other: the second send is at unit %#x", units);
	else
		observe(units == WRITE_WQE_UNITS ? "full" : "24-bits");
}
