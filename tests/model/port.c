/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "port.h"

#define TABLE_ENTRIES 64
#define TABLE_OFFSET 80

struct port open_port(struct host *host, unsigned int index)
{
	struct port port = { .host = host, .memory = allocate(host, PORT_MEMORY_BYTES) };

	port.pd = create_pd(host, 0);
	port.mr =
		create_mr(host, port.pd, port.memory, PORT_MEMORY_BYTES, LOCAL_READ | LOCAL_WRITE);
	RUN(host, QUERY_VPORT, index);
	assert_memory_equal(host->response + 16, host->mac[index], MODEL_MAC_BYTES);
	port.handle = get_le64(host->response + 24);
	RUN(host, CONFIGURE_TX, WIDE(port.handle), port.pd.id, host->doorbell_page);
	port.offset = get_le16(host->response);
	return port;
}

struct queue open_queue(const struct port *port, enum queue_type type)
{
	struct host *host = port->host;
	struct queue queue = { .host = host };

	queue.wq = allocate_ring(host, PAGE);
	queue.cq = allocate_ring(host, PAGE);

	uint64_t wq_region = create_region(host, queue.wq.address, PAGE);
	uint64_t cq_region = create_region(host, queue.cq.address, PAGE);

	RUN(host, CREATE_ETHERNET_QUEUE, WIDE(port->handle), type, 0, WIDE(wq_region),
	    WIDE(cq_region), PAGE, PAGE, 0, host->eq_id);
	queue.wq.id = get_le32(host->response);
	queue.cq.id = get_le32(host->response + 4);
	queue.handle = get_le64(host->response + 8);
	return queue;
}

void steer(const struct port *port, struct steering steering)
{
	uint8_t request[TABLE_OFFSET + TABLE_ENTRIES * 8] = { 0 };

	PUT_WORDS(request, WIDE(port->handle), (40 + TABLE_OFFSET) << 16 | TABLE_ENTRIES, true,
		  steering.queue_count > 1, 0x010101, WIDE(steering.queues[0].handle));
	if (steering.key)
		memcpy(request + 32, steering.key, 40);
	request[72] = steering.packets_per_cqe >= 4;
	put_le16(request + 76, steering.hash_types);
	request[78] = steering.packets_per_cqe == 8;
	for (size_t i = 0; i < TABLE_ENTRIES; i++)
		put_le64(request + TABLE_OFFSET + 8 * i,
			 steering.queues[i % steering.queue_count].handle);
	assert_int_equal(execute(port->host, CONFIGURE_RX, steering.hash_types ? 5 : 2, request,
				 sizeof(request)),
			 MODEL_STATUS_OK);
}

struct request send_request(const struct port *port, const struct queue *sq, uint32_t bytes)
{
	return (struct request){
		.oob = { sq->cq.id << 8, port->offset << 24 | (sq->wq.id & 0xfffc00) },
		.sges = { { port->memory, port->mr.id, bytes } },
		.sge_count = 1,
	};
}

void submit(struct queue *sq, const struct request *request)
{
	post(sq->host, &sq->wq, request);
	ring_doorbell(sq->host, SQ_DOORBELL, sq->wq.id, sq->wq.position);
}

void give_buffer(const struct port *port, struct queue *rq, uint32_t offset, uint32_t bytes)
{
	const struct request request = {
		.sges = { { port->memory + offset, port->mr.id, bytes } },
		.sge_count = 1,
	};

	post(rq->host, &rq->wq, &request);
	ring_doorbell(rq->host, RQ_DOORBELL, rq->wq.id, rq->wq.position);
}

const uint8_t *expect_cqe(struct queue *queue, enum cqe_type type)
{
	const uint8_t *cqe = poll_cq(queue->host, &queue->cq);

	assert_non_null(cqe);
	assert_int_equal(get_le32(cqe), type | 0x40);
	assert_int_equal(bits(get_le32(cqe + 60), 28, 0), queue->wq.id | (type >= SENT) << 24);
	return cqe;
}

void expect_no_cqe(struct queue *queue)
{
	assert_null(poll_cq(queue->host, &queue->cq));
}
