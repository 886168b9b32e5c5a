// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "loop.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "log.h"

#define MAX_LISTENERS 80
#define MAX_CLIENTS 128
#define NS_PER_SECOND 1000000000

struct listener {
	int fd;
	const char *path;
	const struct service *service;
	void *owner;
	unsigned int clients;
};

struct client {
	struct connection *connection;
	struct listener *listener;
};

struct loop {
	int signal_fd;
	size_t listener_count;
	size_t client_count;
	struct listener listeners[MAX_LISTENERS];
	struct client clients[MAX_CLIENTS];
};

struct loop *loop_create(void)
{
	struct loop *loop = calloc(1, sizeof(*loop));
	sigset_t signals;

	if (!loop)
		return NULL;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	loop->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (loop->signal_fd < 0) {
		free(loop);
		return NULL;
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return loop;
}

static void drop_client(struct loop *loop, size_t index)
{
	struct client client = loop->clients[index];

	loop->clients[index] = loop->clients[--loop->client_count];
	client.listener->clients--;
	connection_close(client.connection);
}

void loop_destroy(struct loop *loop)
{
	if (!loop)
		return;
	while (loop->client_count)
		drop_client(loop, 0);
	for (size_t i = 0; i < loop->listener_count; i++) {
		close(loop->listeners[i].fd);
		unlink(loop->listeners[i].path);
	}
	close(loop->signal_fd);
	free(loop);
}

/*
 * Is this a socket that a killed process left behind? The probe is a datagram socket, which a live
 * listener rejects for its type without ever seeing a client.
 */
static bool is_abandoned(const struct sockaddr_un *address)
{
	struct stat status;

	if (lstat(address->sun_path, &status) || !S_ISSOCK(status.st_mode))
		return false;

	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (probe < 0)
		return false;

	bool refused = connect(probe, (const struct sockaddr *)address, sizeof(*address)) &&
		       errno == ECONNREFUSED;

	close(probe);
	return refused;
}

static int listen_on(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(path);

	if (!length || length >= sizeof(address.sun_path)) {
		log_line("cannot listen on '%s': a socket's path must have 1 to %zu bytes", path,
			 sizeof(address.sun_path) - 1);
		return -1;
	}
	memcpy(address.sun_path, path, length);
	if (is_abandoned(&address))
		unlink(path);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
	    !listen(fd, MAX_CLIENTS))
		return fd;
	log_line("cannot listen on '%s': %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

bool loop_listen(struct loop *loop, const char *path, const struct service *service, void *owner)
{
	if (loop->listener_count == MAX_LISTENERS) {
		log_line("cannot listen on '%s': too many sockets", path);
		return false;
	}

	int fd = listen_on(path);

	if (fd < 0)
		return false;
	loop->listeners[loop->listener_count++] = (struct listener){ fd, path, service, owner, 0 };
	return true;
}

static void accept_client(struct loop *loop, struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	struct connection *connection = NULL;

	if (fd < 0)
		return;
	if (listener->clients < listener->service->max_clients && loop->client_count < MAX_CLIENTS)
		connection = connection_open(fd, listener->service, listener->owner);
	if (!connection) {
		log_line("'%s' has no room for another client", listener->path);
		close(fd);
		return;
	}
	listener->clients++;
	loop->clients[loop->client_count++] = (struct client){ connection, listener };
}

/* Returns whether any was dropped. */
static bool flush_clients(struct loop *loop)
{
	size_t before = loop->client_count;

	for (size_t i = before; i--;) {
		connection_flush(loop->clients[i].connection);
		if (!connection_alive(loop->clients[i].connection))
			drop_client(loop, i);
	}
	return loop->client_count < before;
}

bool loop_turn(struct loop *loop, uint64_t timeout_ns)
{
	struct pollfd polled[MAX_CLIENTS + MAX_LISTENERS + 1];
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				    (long)(timeout_ns % NS_PER_SECOND) };
	size_t count = 0;

	if (flush_clients(loop))
		return true;

	size_t clients = loop->client_count;

	for (size_t i = 0; i < clients; i++) {
		const struct connection *connection = loop->clients[i].connection;
		short events = connection_backlog(connection) ? POLLIN | POLLOUT : POLLIN;

		polled[count++] = (struct pollfd){ connection_fd(connection), events, 0 };
	}
	for (size_t i = 0; i < loop->listener_count; i++)
		polled[count++] = (struct pollfd){ loop->listeners[i].fd, POLLIN, 0 };
	polled[count] = (struct pollfd){ loop->signal_fd, POLLIN, 0 };
	if (ppoll(polled, count + 1, timeout_ns == LOOP_FOREVER ? NULL : &timeout, NULL) <= 0)
		return true;

	for (size_t i = 0; i < clients; i++)
		if (polled[i].revents & ~POLLOUT)
			connection_receive(loop->clients[i].connection);
	/* Before accepting, so that a client that hangs up and calls again finds its place free. */
	flush_clients(loop);
	for (size_t i = 0; i < loop->listener_count; i++)
		if (polled[clients + i].revents)
			accept_client(loop, &loop->listeners[i]);
	return !polled[count].revents;
}
