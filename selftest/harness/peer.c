// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "peer.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Tells apart another protocol, another version of this one, and another byte order. */
#define MAGIC 0x4d535402
#define MOST_ENDPOINTS 64
#define MOST_BUFFER_BYTES (4 << 20)
#define FIRST_CONNECTION_S 600

struct reply {
	uint32_t magic;
	uint32_t end;
	struct address address;
	struct outcome outcome;
};

struct service {
	const struct adapter_choice *choice;
	int connection;
	bool *run_ended;
};

static int peer_socket = -1;

static bool send_whole(int fd, const void *message, size_t bytes)
{
	return send(fd, message, bytes, MSG_NOSIGNAL) == (ssize_t)bytes;
}

static bool receive_whole(int fd, void *message, size_t bytes)
{
	return recv(fd, message, bytes, MSG_WAITALL) == (ssize_t)bytes;
}

static void enable(int fd, int level, int option)
{
	int on = 1;

	setsockopt(fd, level, option, &on, sizeof(on));
}

static int start_connection(int fd, const struct addrinfo *address)
{
	enable(fd, IPPROTO_TCP, TCP_NODELAY);
	return connect(fd, address->ai_addr, address->ai_addrlen);
}

static int start_listening(int fd, const struct addrinfo *address)
{
	/* Accepted connections inherit this. */
	enable(fd, IPPROTO_TCP, TCP_NODELAY);
	enable(fd, SOL_SOCKET, SO_REUSEADDR);
	return bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, 1);
}

/* Returns the socket, or -1 and the reason. */
static int open_socket(const struct peer_choice *peer, int (*start)(int, const struct addrinfo *),
		       const char **reason)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *list;
	int err = getaddrinfo(peer->host, peer->service, &hints, &list);
	int fd = -1;

	*reason = gai_strerror(err);
	if (err)
		return -1;
	for (const struct addrinfo *address = list; address; address = address->ai_next) {
		fd = socket(address->ai_family, address->ai_socktype | SOCK_CLOEXEC, 0);
		if (fd >= 0 && !start(fd, address))
			break;
		*reason = strerror(errno);
		if (fd >= 0)
			close(fd);
		fd = -1;
	}
	freeaddrinfo(list);
	return fd;
}

static struct reply exchange_order(struct order order)
{
	struct reply reply;

	order.magic = MAGIC;
	if (!send_whole(peer_socket, &order, sizeof(order)) ||
	    !receive_whole(peer_socket, &reply, sizeof(reply)))
		fail("the peer closed the connection");
	if (reply.magic != MAGIC)
		fail("the peer is not this version of mana-selftest");
	if (reply.outcome.verdict == VERDICT_PASS)
		return reply;

	close(peer_socket);
	peer_socket = -1;
	reply.outcome.text[sizeof(reply.outcome.text) - 1] = '\0';
	if (reply.outcome.verdict == VERDICT_SKIP)
		skip("on the peer, %s", reply.outcome.text);
	fail("on the peer, %s", reply.outcome.text);
}

static int end_step(void *unused)
{
	(void)unused;
	if (!have_peer())
		return 0;
	exchange_order((struct order){ .kind = ORDER_END_STEP });
	return close(peer_socket) ? errno : 0;
}

static void open_connection(const struct peer_choice *peer)
{
	const char *reason;

	peer_socket = open_socket(peer, start_connection, &reason);
	if (peer_socket < 0)
		fail("cannot reach %s at TCP port %s: %s; is 'mana-selftest --listen' running there?",
		     peer->host, peer->service, reason);
}

void connect_to_peer(const struct peer_choice *peer)
{
	open_connection(peer);
	defer(end_step, NULL);
}

void dismiss_peer(const struct peer_choice *peer)
{
	open_connection(peer);
	exchange_order((struct order){ .kind = ORDER_END_RUN });
}

bool have_peer(void)
{
	return peer_socket >= 0;
}

struct pair_end *create_remote_end(struct spec spec)
{
	struct reply reply = exchange_order((struct order){ .kind = ORDER_CREATE, .spec = spec });
	struct pair_end *end = scratch(sizeof(*end));

	end->spec = spec;
	end->self = reply.address;
	end->is_remote = true;
	end->remote_index = reply.end;
	return end;
}

void send_order(const struct pair_end *end, struct order order)
{
	order.end = end->remote_index;
	exchange_order(order);
}

/* Returns when the client ends the step or goes away. */
static void serve_step(const void *argument)
{
	const struct service *service = argument;
	struct pair_end *ends[MOST_ENDPOINTS];
	uint32_t count = 0;
	struct order order;

	while (receive_whole(service->connection, &order, sizeof(order))) {
		struct reply reply = { .magic = MAGIC };

		if (order.magic != MAGIC)
			fail("the client is not this version of mana-selftest");
		*service->run_ended = order.kind == ORDER_END_RUN;
		if (order.kind == ORDER_END_STEP || order.kind == ORDER_END_RUN)
			return;
		if (order.kind == ORDER_CREATE) {
			check(count < MOST_ENDPOINTS && order.spec.bytes <= MOST_BUFFER_BYTES);
			if (!count)
				open_adapter(service->choice);
			ends[count] = create_end(order.spec, (struct borrowed){});
			reply.address = ends[count]->self;
			reply.end = count++;
		} else if (order.end < count) {
			carry_out(ends[order.end], &order);
		} else {
			fail("there is no end %u", order.end);
		}
		if (!send_whole(service->connection, &reply, sizeof(reply)))
			return;
	}
}

static int accept_within(int listener, unsigned seconds)
{
	struct pollfd request = { .fd = listener, .events = POLLIN };

	if (poll(&request, 1, (int)seconds * 1000) != 1)
		return -1;
	return accept4(listener, NULL, NULL, SOCK_CLOEXEC);
}

bool serve_peer(const struct peer_choice *peer, const struct adapter_choice *choice,
		unsigned timeout_s)
{
	struct service service = { .choice = choice, .run_ended = map_shared(sizeof(bool)) };
	unsigned patience_s = FIRST_CONNECTION_S;
	const char *reason;
	int listener = open_socket(peer, start_listening, &reason);

	if (listener < 0) {
		fprintf(stderr, "mana-selftest: cannot listen on %s at TCP port %s: %s\n",
			peer->host, peer->service, reason);
		return false;
	}
	printf("listening on %s at TCP port %s\n", peer->host, peer->service);
	while (!*service.run_ended) {
		struct reply last = { .magic = MAGIC };

		service.connection = accept_within(listener, patience_s);
		if (service.connection < 0) {
			fprintf(stderr, "mana-selftest: no client for %u s\n", patience_s);
			break;
		}
		/* However the step ended, its outcome answers the order that is still open. */
		last.outcome = run_isolated(serve_step, &service, timeout_s);
		send_whole(service.connection, &last, sizeof(last));
		close(service.connection);
		/* A connection that failed may have been a stranger's, and starts no run. */
		if (last.outcome.verdict != VERDICT_FAIL)
			patience_s = 3 * timeout_s;
	}
	close(listener);
	return *service.run_ended;
}
