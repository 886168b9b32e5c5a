// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "protocol.h"

#include "device/bytes.h"
#include "log.h"
#include "requests.h"

enum header_offset {
	HEADER_ID = 0,
	HEADER_COMMAND = 2,
	HEADER_SIZE = 4,
	HEADER_FLAGS = 8,
	HEADER_ERRNO = 12,
	HEADER_BYTES = 16,
};

#define FLAGS_TYPE 0xf
#define TYPE_COMMAND 0
#define TYPE_REPLY 1
#define FLAG_NO_REPLY 0x10
#define FLAG_ERROR 0x20

#define MAX_MESSAGE_BYTES 65536

static void connected(void *owner, struct connection *connection)
{
	struct pci_function *function = owner;

	function->client = CLIENT_CONNECTED;
}

static void disconnected(void *owner)
{
	struct pci_function *function = owner;

	/* One that never negotiated was only looking whether we listen. */
	function->client = function->client == CLIENT_NEGOTIATED ? CLIENT_GONE : CLIENT_AWAITED;
	pci_function_unplug(function);
}

static ssize_t measure(void *owner, const uint8_t *data, size_t available)
{
	struct pci_function *function = owner;

	if (available < HEADER_BYTES)
		return 0;

	uint32_t size = get_le32(data + HEADER_SIZE);
	uint32_t flags = get_le32(data + HEADER_FLAGS);

	if (size >= HEADER_BYTES && size <= MAX_MESSAGE_BYTES &&
	    (flags & FLAGS_TYPE) == TYPE_COMMAND)
		return size;
	log_line("adapter %u: hanging up, as this is no vfio-user command: size %u, flags %#x",
		 function->number, size, flags);
	function->client_misspoke = true;
	return -1;
}

static void handle(void *owner, struct connection *connection, const uint8_t *message,
		   size_t length, struct passed_fds *fds)
{
	struct pci_function *function = owner;
	struct request request = { get_le16(message + HEADER_COMMAND), message + HEADER_BYTES,
				   length - HEADER_BYTES, fds };
	uint8_t header[HEADER_BYTES];
	struct reply reply;

	reply.bytes = 0;

	int err = request_execute(function, &request, &reply);

	if (err) {
		log_line("adapter %u: refused vfio-user command %u: %s", function->number,
			 request.command, strerror(err));
		reply.bytes = 0;
	}
	if (get_le32(message + HEADER_FLAGS) & FLAG_NO_REPLY)
		return;
	put_le16(header + HEADER_ID, get_le16(message + HEADER_ID));
	put_le16(header + HEADER_COMMAND, request.command);
	put_le32(header + HEADER_SIZE, HEADER_BYTES + reply.bytes);
	put_le32(header + HEADER_FLAGS, err ? TYPE_REPLY | FLAG_ERROR : TYPE_REPLY);
	put_le32(header + HEADER_ERRNO, err);
	connection_send(connection, header, sizeof(header));
	connection_send(connection, reply.body, reply.bytes);
}

const struct service vfio_user_service = {
	.max_clients = 1,
	.connected = connected,
	.disconnected = disconnected,
	.measure = measure,
	.handle = handle,
};
