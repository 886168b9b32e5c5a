/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The rig's adapters, and the switch between them. */
#include "rig.h"

#include <stdlib.h>

#include "wire.h"

#define CQ_BYTES (1u << 20)
#define OFFERS_ERROR_CQES 4
#define MAX_TIMERS 1000

static uint64_t read_clock(void *rig)
{
	return ((struct rig *)rig)->adapters[0].host->now_ns;
}

static void deliver(void *host, const uint8_t *frame, size_t bytes)
{
	model_receive(((struct host *)host)->model, 0, frame, bytes);
}

void reverse(uint8_t *to, const uint8_t *from, size_t bytes)
{
	while (bytes)
		*to++ = from[--bytes];
}

uint32_t configure_gid(struct adapter *adapter, const uint8_t gid[16], bool add)
{
	uint8_t request[32];

	PUT_WORDS(request, WIDE(adapter->rnic), add ? 1 : 2, gid[0] ? 2 : 1);
	reverse(request + 16, gid, 16);
	return execute(adapter->host, CONFIGURE_GID, 1, request, sizeof(request));
}

static void configure_addresses(struct adapter *adapter, uint8_t number)
{
	const uint8_t gids[2][16] = { { [10] = 0xff, 0xff, 192, 0, 2, number },
				      { 0x20, 0x01, 0x0d, 0xb8, [15] = number } };
	uint8_t request[24] = { 0 };

	PUT_WORDS(request, WIDE(adapter->rnic), 1);
	reverse(request + 12, adapter->host->mac[0], MODEL_MAC_BYTES);
	assert_int_equal(execute(adapter->host, CONFIGURE_MAC, 1, request, sizeof(request)), 0);
	memcpy(adapter->gids, gids, sizeof(gids));
	for (size_t i = 0; i < COUNT_OF(gids); i++)
		assert_int_equal(configure_gid(adapter, gids[i], true), 0);
}

static uint64_t create_cq(struct adapter *adapter, struct ring *cq)
{
	struct host *host = adapter->host;
	uint64_t region;

	*cq = allocate_ring(host, CQ_BYTES);
	region = create_region(host, cq->address, cq->bytes);
	RUN(host, CREATE_CQ, WIDE(adapter->rnic), WIDE(region), host->eq_id, 0);
	cq->id = created(host).id;
	return created(host).handle;
}

static void start_adapter(struct rig *rig, unsigned int index, const char *settings)
{
	struct adapter *adapter = &rig->adapters[index];
	struct host *host = host_create(settings);
	struct buffer *buffer = &adapter->buffer;

	adapter->host = host;
	adapter->port = wire_attach(rig->wire, deliver, host);
	RUN(host, QUERY_LIMITS, 0);
	RUN(host, CREATE_RNIC, host->eq_id, 0, bit(host->response[72], OFFERS_ERROR_CQES) << 1, 0);
	adapter->rnic = created(host).handle;
	configure_addresses(adapter, index + 1);
	adapter->pd = create_pd(host, 0);
	adapter->send_cq_handle = create_cq(adapter, &adapter->send_cq);
	adapter->receive_cq_handle = create_cq(adapter, &adapter->receive_cq);
	*buffer = (struct buffer){ .address = allocate(host, BUFFER_BYTES), .bytes = BUFFER_BYTES };
	buffer->key = create_mr(host, adapter->pd, buffer->address, buffer->bytes,
				LOCAL_READ | LOCAL_WRITE | REMOTE_READ | REMOTE_WRITE)
			      .id;
}

int rig_setup(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	assert_non_null(rig);
	rig->wire = wire_create(&(struct wire_hooks){ .now = read_clock, .opaque = rig });
	for (unsigned int i = 0; i < 2; i++)
		start_adapter(rig, i, *state);
	create_qp(&rig->client, &rig->adapters[0], false);
	create_qp(&rig->server, &rig->adapters[1], false);
	connect_qps(&rig->client, &rig->server);
	*state = rig;
	return 0;
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;

	wire_destroy(rig->wire);
	for (unsigned int i = 0; i < 2; i++)
		host_destroy(rig->adapters[i].host);
	free(rig);
	return 0;
}

static void send_frames(struct rig *rig, unsigned int index)
{
	struct host *host = rig->adapters[index].host;

	assert_in_range(host->sent_count, 0, KEPT);
	for (size_t i = 0; i < host->sent_count; i++, rig->losses[index] >>= 1)
		if (!(rig->losses[index] & 1))
			wire_send(rig->wire, rig->adapters[index].port, host->sent[i].data,
				  host->sent[i].bytes);
	host->sent_count = 0;
}

static uint64_t next_event(const struct rig *rig)
{
	uint64_t adapters = MIN(model_deadline(rig->adapters[0].host->model),
				model_deadline(rig->adapters[1].host->model));

	return MIN(adapters, wire_next_due(rig->wire));
}

void exchange(struct rig *rig)
{
	do {
		for (unsigned int i = 0; i < 2; i++) {
			model_run(rig->adapters[i].host->model);
			send_frames(rig, i);
		}
		wire_run(rig->wire);
	} while (next_event(rig) <= read_clock(rig));
}

bool wait_for_timer(struct rig *rig)
{
	uint64_t when;

	exchange(rig);
	when = next_event(rig);
	if (when == MODEL_NEVER)
		return false;
	for (unsigned int i = 0; i < 2; i++)
		rig->adapters[i].host->now_ns = when;
	exchange(rig);
	return true;
}

void run_out_timers(struct rig *rig)
{
	for (unsigned int timers = 0; wait_for_timer(rig); timers++)
		assert_in_range(timers, 0, MAX_TIMERS);
}

void fill(uint8_t *to, size_t bytes, uint32_t seed)
{
	for (size_t i = 0; i < bytes; i += 4) {
		seed = seed * 1664525 + 1013904223;
		memcpy(to + i, &seed, MIN(bytes - i, 4));
	}
}
