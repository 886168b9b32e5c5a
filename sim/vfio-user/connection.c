// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "log.h"

#define MAX_BACKLOG (64 << 20)

struct connection {
	int fd;
	bool alive;
	const struct service *service;
	void *owner;
	struct passed_fds fds; /* of the message at the front of the input */
	uint8_t *output;
	size_t output_start;
	size_t output_end;
	size_t output_capacity;
	size_t input_length;
	uint8_t input[CONNECTION_INPUT_BYTES];
};

static void close_fds(struct passed_fds *fds)
{
	for (unsigned int i = 0; i < fds->count; i++)
		if (fds->fd[i] >= 0)
			close(fds->fd[i]);
	fds->count = 0;
}

struct connection *connection_open(int fd, const struct service *service, void *owner)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return NULL;
	connection->fd = fd;
	connection->alive = true;
	connection->service = service;
	connection->owner = owner;
	if (service->connected)
		service->connected(owner, connection);
	return connection;
}

void connection_close(struct connection *connection)
{
	if (connection->service->disconnected)
		connection->service->disconnected(connection->owner);
	close_fds(&connection->fds);
	close(connection->fd);
	free(connection->output);
	free(connection);
}

int connection_fd(const struct connection *connection)
{
	return connection->fd;
}

bool connection_alive(const struct connection *connection)
{
	return connection->alive;
}

size_t connection_backlog(const struct connection *connection)
{
	return connection->output_end - connection->output_start;
}

/* Handles the messages that lie wholly between start and end, and returns where the next begins. */
static size_t handle_messages(struct connection *connection, size_t start, size_t end)
{
	const struct service *service = connection->service;

	while (connection->alive && start < end) {
		const uint8_t *message = connection->input + start;
		ssize_t length = service->measure(connection->owner, message, end - start);

		if (length < 0)
			connection->alive = false;
		if (length <= 0 || (size_t)length > end - start)
			break;
		service->handle(connection->owner, connection, message, length, &connection->fds);
		close_fds(&connection->fds);
		start += length;
	}
	return start;
}

static void collect_fds(struct passed_fds *fds, const struct cmsghdr *control)
{
	if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
		return;
	for (size_t at = 0; CMSG_LEN(at) < control->cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, CMSG_DATA(control) + at, sizeof(fd));
		if (fds->count < CONNECTION_MAX_FDS)
			fds->fd[fds->count++] = fd;
		else
			close(fd);
	}
}

void connection_receive(struct connection *connection)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(CONNECTION_MAX_FDS * sizeof(int))];
	struct iovec space = { connection->input + connection->input_length,
			       sizeof(connection->input) - connection->input_length };
	struct msghdr header = { .msg_iov = &space,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	ssize_t received = recvmsg(connection->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (received <= 0) {
		if (!received || (errno != EAGAIN && errno != EINTR))
			connection->alive = false;
		return;
	}

	/*
	 * Linux ends a read with the bytes that carried descriptors, so they belong to the message
	 * that holds the last byte, and not to any before it.
	 */
	size_t end = connection->input_length + received;
	size_t start = handle_messages(connection, 0, end - 1);

	collect_fds(&connection->fds, CMSG_FIRSTHDR(&header));
	start = handle_messages(connection, start, end);
	connection->input_length = end - start;
	memmove(connection->input, connection->input + start, connection->input_length);
}

static bool reserve_output(struct connection *connection, size_t length)
{
	size_t backlog = connection_backlog(connection);

	if (connection->output_end + length <= connection->output_capacity)
		return true;
	if (backlog + length > MAX_BACKLOG)
		return false;

	size_t capacity = 2 * (backlog + length);
	uint8_t *output = malloc(capacity);

	if (!output)
		return false;
	if (backlog)
		memcpy(output, connection->output + connection->output_start, backlog);
	free(connection->output);
	connection->output = output;
	connection->output_start = 0;
	connection->output_end = backlog;
	connection->output_capacity = capacity;
	return true;
}

void connection_send(struct connection *connection, const void *data, size_t length)
{
	if (!connection->alive || !length)
		return;
	if (!reserve_output(connection, length)) {
		log_line("dropping a client that does not read its replies");
		connection->alive = false;
		return;
	}
	memcpy(connection->output + connection->output_end, data, length);
	connection->output_end += length;
}

void connection_flush(struct connection *connection)
{
	size_t backlog = connection_backlog(connection);

	if (!backlog)
		return;

	ssize_t sent = send(connection->fd, connection->output + connection->output_start, backlog,
			    MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	/* A client that has stopped listening may still have left messages to be read. */
	if (sent < 0 || (size_t)sent == backlog)
		connection->output_start = connection->output_end = 0;
	else
		connection->output_start += sent;
}
