// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "nic.h"

#include <endian.h>
#include <string.h>

#include "log.h"

/* Each frame follows its length, a big-endian u32. */
#define PREFIX_BYTES sizeof(uint32_t)
/* Room for the largest RDMA message, which an adapter may send in one burst. */
#define MAX_BACKLOG (32 << 20)

static void deliver(void *opaque, const uint8_t *frame, size_t length)
{
	struct nic *nic = opaque;
	uint32_t prefix = htobe32(length);

	if (!nic->connection)
		return;
	if (connection_backlog(nic->connection) > MAX_BACKLOG) {
		nic->dropped++;
		return;
	}
	connection_send(nic->connection, &prefix, sizeof(prefix));
	connection_send(nic->connection, frame, length);
}

void nic_attach(struct nic *nic, struct wire *wire)
{
	*nic = (struct nic){ .wire = wire, .port = wire_attach(wire, deliver, nic) };
}

static void connected(void *owner, struct connection *connection)
{
	struct nic *nic = owner;

	nic->connection = connection;
}

static void disconnected(void *owner)
{
	connected(owner, NULL);
}

static ssize_t measure(void *owner, const uint8_t *data, size_t available)
{
	const struct nic *nic = owner;
	uint32_t length;

	if (available < PREFIX_BYTES)
		return 0;
	memcpy(&length, data, PREFIX_BYTES);
	length = be32toh(length);
	if (length > WIRE_MAX_FRAME) {
		log_line("switch port %d: hanging up, as a frame of %u bytes is longer than %d",
			 nic->port, length, WIRE_MAX_FRAME);
		return -1;
	}
	return (ssize_t)(PREFIX_BYTES + length);
}

static void handle(void *owner, struct connection *connection, const uint8_t *message,
		   size_t length, struct passed_fds *fds)
{
	const struct nic *nic = owner;

	wire_send(nic->wire, nic->port, message + PREFIX_BYTES, length - PREFIX_BYTES);
}

const struct service nic_service = {
	.max_clients = 1,
	.connected = connected,
	.disconnected = disconnected,
	.measure = measure,
	.handle = handle,
};
