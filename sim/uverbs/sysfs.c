// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/bytes.h"
#include "machine.h"

/* A file is mapped, so that an update needs no system call. Its number is padded with spaces. */
#define DIGITS 20

static const struct {
	const char *in_sysfs, *in_model;
} counters[] = {
	{ "requester_timeout", "rc_timeouts" },
	{ "requester_rnr_nak", "rc_rx_rnr_naks" },
	{ "responder_rnr_nak", "rc_tx_rnr_naks" },
	{ "rx_packets", "roce_rx_packets" },
};

static struct counter_file {
	char *text;
	size_t index; /* in the model */
	uint64_t value;
} files[STANDIN_ADAPTERS][COUNT_OF(counters)];

static char root[PATH_MAX / 2] = "/sys";
static bool is_shown;

static void write_value(struct counter_file *file, uint64_t value)
{
	char text[DIGITS + 2];

	snprintf(text, sizeof(text), "%*" PRIu64 "\n", DIGITS, value);
	memcpy(file->text, text, DIGITS + 1);
	file->value = value;
}

void sysfs_update(void)
{
	for (unsigned int adapter = 0; is_shown && adapter < STANDIN_ADAPTERS; adapter++) {
		for (size_t i = 0; i < COUNT_OF(counters); i++) {
			struct counter_file *file = &files[adapter][i];
			uint64_t value =
				model_counter(machine.adapters[adapter].model, file->index);

			if (value != file->value)
				write_value(file, value);
		}
	}
}

void sysfs_forget(void)
{
	is_shown = false;
}

static void create_file(unsigned int adapter, size_t counter)
{
	struct counter_file *file = &files[adapter][counter];
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/class/infiniband/mana_%u/ports/1/hw_counters/%s", root,
		 adapter, counters[counter].in_sysfs);
	for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0 || ftruncate(fd, DIGITS + 1) ||
	    (file->text = mmap(NULL, DIGITS + 1, PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
		machine_die("MANASIM_SYSFS: cannot make %s: %s", path, strerror(errno));
	close(fd);
	write_value(file, 0);
	while (strcmp(model_counter_name(file->index), counters[counter].in_model) != 0)
		file->index++;
}

static void choose_root(void)
{
	const char *directory = getenv("MANASIM_SYSFS");

	if (!directory || !*directory)
		return;
	snprintf(root, sizeof(root), "%s/%d", directory, getpid());
	machine_enter();
	is_shown = kernel_has(HAS_PORT_COUNTERS);
	for (unsigned int adapter = 0; is_shown && adapter < STANDIN_ADAPTERS; adapter++)
		for (size_t i = 0; i < COUNT_OF(counters); i++)
			create_file(adapter, i);
	machine_leave();
}

/* In the place of libibverbs' own, which then notes this path in each device */
__attribute__((visibility("default"))) const char *ibv_get_sysfs_path(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_root);
	return root;
}
