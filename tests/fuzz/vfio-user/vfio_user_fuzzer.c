// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Plays a vfio-user client on a real socket, so that framing and descriptor passing are fuzzed too.
 * The input is a series of writes: a little-endian u16 length, a u8 count of descriptors to pass,
 * and the bytes. Each descriptor is the same file, which serves as memory or as an eventfd.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "device/bytes.h"
#include "pci_function.h"
#include "protocol.h"

#define WRITE_HEADER_BYTES 3
#define MAX_PASSED_FDS (CONNECTION_MAX_FDS + 2)
#define MEMORY_BYTES (1 << 20)

static void require(bool condition)
{
	if (!condition)
		abort();
}

static void send_with_fds(int socket, const uint8_t *data, size_t bytes, int fd, size_t fd_count)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_PASSED_FDS * sizeof(fd))] = { 0 };
	struct iovec piece = { (void *)data, bytes };
	struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };

	if (fd_count) {
		struct cmsghdr *header = (struct cmsghdr *)control;

		*header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(fd_count * sizeof(fd)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS };
		for (size_t i = 0; i < fd_count; i++)
			memcpy(CMSG_DATA(header) + i * sizeof(fd), &fd, sizeof(fd));
		message.msg_control = control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(fd));
	}
	sendmsg(socket, &message, MSG_DONTWAIT);
}

static void converse(struct pci_function *function, const uint8_t *data, size_t size)
{
	int memory = memfd_create("guest", 0);
	int ends[2];

	require(!ftruncate(memory, MEMORY_BYTES) && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));

	struct connection *connection = connection_open(ends[0], &vfio_user_service, function);

	while (size >= WRITE_HEADER_BYTES && connection_alive(connection)) {
		size_t bytes = MIN(get_le16(data), size - WRITE_HEADER_BYTES);

		send_with_fds(ends[1], data + WRITE_HEADER_BYTES, bytes, memory,
			      MIN(data[2], MAX_PASSED_FDS));
		connection_receive(connection);
		model_run(function->model);
		connection_flush(connection);
		data += WRITE_HEADER_BYTES + bytes;
		size -= WRITE_HEADER_BYTES + bytes;
	}
	connection_close(connection);
	close(ends[1]);
	close(memory);
}

static int count_open_fds(void)
{
	int count = 0;

	for (int fd = 0; fd < 4 * MAX_PASSED_FDS; fd++)
		count += lseek(fd, 0, SEEK_CUR) >= 0;
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct referee referee;
	struct wire_hooks hooks = { .now = monotonic_ns };
	struct pci_function function = { .wire = wire_create(&hooks), .referee = &referee };
	int open_before = count_open_fds();

	referee.count = 0;
	require(function.wire && pci_function_open(&function, NULL, 1));
	converse(&function, data, size);
	require(function.dma.count == 0 && count_open_fds() == open_before);
	pci_function_close(&function);
	wire_destroy(function.wire);
	return 0;
}
