// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Opens the first device, and exits with the errno. A descriptor that is left open is a failure. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <infiniband/verbs.h>

static int lowest_free_descriptor(void)
{
	int fd = dup(STDERR_FILENO);

	close(fd);
	return fd;
}

static int open_and_close(struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);

	return context ? ibv_close_device(context) : errno;
}

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int err, fd;

	if (!devices || !devices[0])
		return ENODEV;
	fd = lowest_free_descriptor();
	err = open_and_close(devices[0]);
	if (lowest_free_descriptor() != fd)
		abort();
	ibv_free_device_list(devices);
	return err;
}
