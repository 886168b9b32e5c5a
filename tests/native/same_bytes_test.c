// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * For requests that stock 65.0 handles correctly, the device must be told the same by us. Each
 * provider serves the same seeded requests in a process of its own and writes a transcript: every
 * WQE, the rollback trailer, and what the SQ and RQ doorbells say.
 *
 * The deliberate differences are outside it. The sizes of rings are a driver's choice (Linux's
 * mana_ib passes them on unchecked), and PSN arms and CQ doorbells need only satisfy the referee.
 */
#include <stdio.h>
#include <unistd.h>

#include "support/wire_format.h"

#define CONNECTIONS 50
#define REQUESTS_PER_CONNECTION 2000
#define DEPTH 16 /* READs of 15 SGEs fill stock's requester RQ at this depth */
#define BUFFER_BYTES 16384
#define MAX_WQE_WORDS 128

struct entry {
	char what[24];
	uint32_t request, count;
	uint32_t words[MAX_WQE_WORDS];
};

struct run {
	const char *provider;
	uint8_t *buffer; /* at the same address in both processes */
	FILE *transcript;
	uint64_t seed;
	uint32_t requests;
	uint32_t positions[STANDIN_QUEUE_KINDS];
};

static void note(struct run *run, const char *what, const void *words, uint32_t count)
{
	struct entry entry = { .request = run->requests, .count = count };

	snprintf(entry.what, sizeof(entry.what), "%s", what);
	fwrite(&entry, offsetof(struct entry, words), 1, run->transcript);
	fwrite(words, sizeof(uint32_t), count, run->transcript);
}

/* Up to the last SGE that the header counts: the device reads no further. */
static void note_wqes(struct run *run, struct standin_queue ring, enum standin_queue_kind kind,
		      uint32_t end)
{
	static const char *const names[] = { [STANDIN_REQUESTER_SQ] = "send WQE",
					     [STANDIN_REQUESTER_RQ] = "READ's receive WQE",
					     [STANDIN_RESPONDER_RQ] = "receive WQE" };

	for (uint32_t *at = &run->positions[kind]; *at != end;) {
		uint32_t header = ring_word(ring, *at + 4);
		uint32_t oob_code = header >> 8 & 7;
		uint32_t count = (oob_code == 7 ? 12 : 2 + oob_code) + 4 * (header & 0xff);
		uint32_t words[MAX_WQE_WORDS];

		assert_in_range(4 * count, UNIT_BYTES, end - *at);
		assert_true(count <= MAX_WQE_WORDS);
		for (uint32_t i = 0; i < count; i++)
			words[i] = ring_word(ring, *at + 4 * i);
		note(run, names[kind], words, count);
		*at += (4 * count + UNIT_BYTES - 1) & -UNIT_BYTES;
	}
}

static void note_doorbells(struct run *run, const struct endpoint *endpoint)
{
	struct standin_doorbell doorbell;

	while (standin_take_doorbells(&doorbell, 1)) {
		enum standin_queue_kind kind = STANDIN_REQUESTER_SQ;

		if (doorbell.offset == STANDIN_DOORBELL_RQ)
			kind = DOORBELL_QUEUE(doorbell) == endpoint->qp->qp_num
				       ? STANDIN_RESPONDER_RQ
				       : STANDIN_REQUESTER_RQ;
		else if (doorbell.offset != STANDIN_DOORBELL_SQ)
			continue;
		note(run, kind == STANDIN_REQUESTER_SQ ? "SQ doorbell" : "RQ doorbell",
		     &doorbell.value, 2);
		note_wqes(run, standin_qp_queue(endpoint->qp, kind), kind,
			  DOORBELL_POSITION(doorbell));
	}
}

static void note_trailer(struct run *run, const struct endpoint *client)
{
	if (client->options.type == IBV_QPT_RC) {
		struct trailer trailer = read_trailer(client->qp);

		note(run, "trailer", &trailer, sizeof(trailer) / sizeof(uint32_t));
	}
}

static struct request random_request(struct run *run, const struct qp_options *options)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ };
	uint64_t *seed = &run->seed;
	uint32_t mtu = 128u << options->mtu;
	struct request request = { 0 };

	request.opcode =
		opcodes[random_below(seed, COUNT_OF(opcodes) - (options->type == IBV_QPT_UC))];
	request.flags = random_below(seed, 8); /* fence, signaled and solicited */
	request.sges = (int)random_below(seed, options->send_sge + 1);
	request.length = random_below(seed, 64);
	if (!random_below(seed, 16))
		request.length = mtu * (1 + random_below(seed, 2)) - 1 + request.length % 3;
	request.offset = random_below(seed, 4096);
	request.remote_offset = random_below(seed, 4096);
	request.immediate = random_below(seed, 1ull << 32);
	return request;
}

/* Stock can miss a signaled request when a poll takes part of a batch, so each takes all. */
static void await_last(struct ibv_cq *cq, uint64_t wr_id)
{
	struct ibv_wc wcs[DEPTH + 1];

	for (int round = 0; round < 100; round++) {
		int polled;

		standin_step();
		polled = ibv_poll_cq(cq, COUNT_OF(wcs), wcs);
		for (int i = 0; i < polled; i++)
			assert_int_equal(wcs[i].status, IBV_WC_SUCCESS);
		if (polled > 0 && wcs[polled - 1].wr_id == wr_id)
			return;
	}
	fail_msg("a burst did not complete");
}

static void run_burst(struct run *run, const struct endpoint *client, uint32_t count)
{
	static struct send_wr sends[DEPTH];
	static struct recv_wr recvs[DEPTH];
	const struct endpoint *server = client->peer;
	struct ibv_send_wr *first = &sends[0].wr, *bad_send;
	struct ibv_recv_wr *bad_recv;
	uint32_t receives = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct request request = random_request(run, &client->options);
		int sges = (int)random_below(&run->seed, server->options.recv_sge + 1);

		request.wr_id = i;
		request.flags |= i + 1 == count ? IBV_SEND_SIGNALED : 0;
		build_send(&sends[i], client, request);
		if (request.opcode == IBV_WR_RDMA_WRITE || request.opcode == IBV_WR_RDMA_READ)
			continue;
		if (!sges && request.sges && request.opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
			sges = 1;
		build_recv(&recvs[receives], server,
			   REQUEST(.wr_id = receives, .sges = sges, .length = request.length + i));
		if (receives++)
			recvs[receives - 2].wr.next = &recvs[receives - 1].wr;
	}

	if (receives)
		assert_int_equal(ibv_post_recv(server->qp, &recvs[0].wr, &bad_recv), 0);
	note_doorbells(run, server);
	for (uint32_t i = 0; i < count; i++) {
		run->requests++;
		if (i + 1 < count && random_below(&run->seed, 4)) {
			sends[i].wr.next = &sends[i + 1].wr;
			continue;
		}
		assert_int_equal(ibv_post_send(client->qp, first, &bad_send), 0);
		note_doorbells(run, client);
		note_trailer(run, client);
		first = i + 1 < count ? &sends[i + 1].wr : NULL;
	}

	await_last(client->send_cq, count - 1);
	if (receives)
		await_last(server->recv_cq, receives - 1);
	note_doorbells(run, client);
	note_trailer(run, client);
}

/* What a provider leaves unwritten then differs from stock, which clears each WQE first. */
static void soil_rings(const struct endpoint *endpoint)
{
	for (enum standin_queue_kind kind = 0; kind < STANDIN_QUEUE_KINDS; kind++) {
		struct standin_queue ring = standin_qp_queue(endpoint->qp, kind);

		if (ring.buffer)
			memset(ring.buffer, 0xa5, ring.size & ~TRAILER_BYTES);
	}
}

static void run_connection(struct run *run, struct endpoint *ends[2], bool is_uc)
{
	struct qp_options options = ends[0]->options;
	uint32_t end = run->requests + REQUESTS_PER_CONNECTION;

	options.type = is_uc ? IBV_QPT_UC : IBV_QPT_RC;
	options.send_sge = 1 + random_below(&run->seed, MAX_SGE);
	options.recv_sge = 1 + random_below(&run->seed, MAX_SGE);
	options.signal_all = !random_below(&run->seed, 4);
	options.mtu = IBV_MTU_256 + random_below(&run->seed, 5);
	/* Half of the connections cross the wrap. */
	options.psn = -(1 + random_below(&run->seed, 2 * REQUESTS_PER_CONNECTION)) & PSN_MASK;
	for (int i = 0; i < 2; i++) {
		ends[i]->options = options;
		add_qp(ends[i]);
		soil_rings(ends[i]);
	}
	connect_endpoints(ends[0], ends[1]);
	memset(run->positions, 0, sizeof(run->positions));

	while (run->requests < end) {
		uint32_t count = 1 + random_below(&run->seed, DEPTH);

		run_burst(run, ends[0], count < end - run->requests ? count : end - run->requests);
	}
	for (int i = 0; i < 2; i++)
		destroy(ends[i]->qp);
}

static void write_transcript(void *argument)
{
	struct run *run = argument;
	struct endpoint *ends[2];

	load_provider(run->provider);
	standin_log_doorbells(true);
	for (int i = 0; i < 2; i++) {
		ends[i] = prepare_endpoint(open_rnic(i),
					   QP_OPTIONS(.send_wr = DEPTH, .recv_wr = DEPTH));
		ends[i]->buffer = run->buffer + i * BUFFER_BYTES;
		ends[i]->mr =
			own(ibv_reg_mr(ends[i]->pd, ends[i]->buffer, BUFFER_BYTES, ALL_ACCESS));
	}
	for (int i = 0; i < CONNECTIONS; i++)
		run_connection(run, ends, i % 5 == 4);
	assert_int_equal(fflush(run->transcript), 0);
	check_machine(NULL);
}

static bool read_entry(FILE *transcript, struct entry *entry)
{
	return fread(entry, offsetof(struct entry, words), 1, transcript) == 1 &&
	       entry->count <= MAX_WQE_WORDS &&
	       fread(entry->words, sizeof(uint32_t), entry->count, transcript) == entry->count;
}

static void print_entry(const char *provider, const struct entry *entry)
{
	print_error("%s, at request %u, %s:", provider, entry->request, entry->what);
	for (uint32_t i = 0; i < entry->count; i++)
		print_error(" %08x", entry->words[i]);
	print_error("\n");
}

static void wqes_trailers_and_doorbells_are_those_of_stock_for_100000_requests(void **state)
{
	uint8_t *buffer = allocate(2 * BUFFER_BYTES);
	struct run runs[] = { { OUR_PROVIDER, buffer, tmpfile(), .seed = 1 },
			      { STOCK_PROVIDER, buffer, tmpfile(), .seed = 1 } };
	pid_t children[] = { start_child(write_transcript, &runs[0]),
			     start_child(write_transcript, &runs[1]) };
	int statuses[] = { await_child(children[0]), await_child(children[1]) };
	struct entry ours, stock = { 0 };
	uint32_t send_wqes = 0;

	for (int i = 0; i < 2; i++) {
		assert_int_equal(statuses[i], 0);
		rewind(runs[i].transcript);
	}
	while (read_entry(runs[1].transcript, &stock)) {
		assert_true(read_entry(runs[0].transcript, &ours));
		if (memcmp(&ours, &stock, offsetof(struct entry, words) + 4 * stock.count) != 0) {
			print_entry("ours ", &ours);
			print_entry("stock", &stock);
			fail();
		}
		send_wqes += !strcmp(stock.what, "send WQE");
	}
	assert_false(read_entry(runs[0].transcript, &ours));
	assert_int_equal(send_wqes, 100000);
	for (int i = 0; i < 2; i++)
		fclose(runs[i].transcript);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(wqes_trailers_and_doorbells_are_those_of_stock_for_100000_requests),
	};

	return RUN(tests, argv);
}
