// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "counters.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "basics.h"

/* A value of `rises` */
#define NOT_KNOWN UINT64_MAX

const char *const counter_names[COUNTERS] = {
	[COUNTER_TIMEOUTS] = "requester_timeout",
	[COUNTER_RNR_NAKS_RECEIVED] = "requester_rnr_nak",
	[COUNTER_RNR_NAKS_SENT] = "responder_rnr_nak",
	[COUNTER_PACKETS_RECEIVED] = "rx_packets",
};

/*
 * A container may have a device that is hidden outside it. But Linux shows counters only in the
 * first network namespace, so our own sysfs may have what the process's lacks.
 */
static FILE *open_counter(const struct process *process, const struct port *port,
			  enum counter counter)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "/%s/ports/%u/hw_counters/%s", port->directory, port->number,
		 counter_names[counter]);
	file = process_file(process, "root%s", path);
	if (!file && !fnmatch("/sys/class/infiniband/[!.]*", port->directory, FNM_PATHNAME))
		file = open_regular(AT_FDCWD, path);
	return file;
}

static bool read_counter(const struct process *process, struct port *port, enum counter counter)
{
	FILE *file = open_counter(process, port, counter);
	char text[32] = "", *end;

	if (!file)
		return false;
	if (!fgets(text, sizeof(text), file))
		*text = '\0';
	fclose(file);
	port->values[counter] = strtoull(text, &end, 10);
	return end != text && *end == '\n';
}

static void read_port(const struct process *process, struct port *port)
{
	for (int counter = 0; counter < COUNTERS; counter++) {
		port->known[counter] = read_counter(process, port, counter);
		port->rises[counter] = NOT_KNOWN;
	}
}

static const struct port *find(const struct ports *ports, const struct port *wanted)
{
	for (const struct port *port = ports->all; port != ports->all + ports->count; port++)
		if (port->number == wanted->number && !strcmp(port->directory, wanted->directory))
			return port;
	return NULL;
}

const struct port *ports_add(struct ports *ports, const struct process *process,
			     const struct ibv_device *device, unsigned int number)
{
	struct port port = { .number = number };
	const struct port *found;

	memcpy(port.directory, device->ibdev_path, sizeof(port.directory) - 1);
	found = find(ports, &port);
	if (found || ports->count == MOST_PORTS)
		return found;
	COPY_PRINTABLE(port.device, device->name);
	read_port(process, &port);
	ports->all[ports->count] = port;
	return &ports->all[ports->count++];
}

void ports_read_again(struct ports *ports, const struct process *process)
{
	ports->time = clock_now();
	for (size_t i = 0; i < ports->count; i++)
		read_port(process, &ports->all[i]);
}

void ports_compare(struct ports *now, const struct ports *before)
{
	now->seconds = now->time - before->time;
	for (struct port *port = now->all; port != now->all + now->count; port++) {
		const struct port *earlier = find(before, port);

		/* A counter falls when the adapter is reset. */
		for (int i = 0; earlier && i < COUNTERS; i++)
			if (port->known[i] && earlier->known[i] &&
			    port->values[i] >= earlier->values[i])
				port->rises[i] = port->values[i] - earlier->values[i];
	}
}

bool counter_is_known(const struct port *port, enum counter counter)
{
	return port && port->rises[counter] != NOT_KNOWN;
}

uint64_t counter_rise(const struct port *port, enum counter counter)
{
	return counter_is_known(port, counter) ? port->rises[counter] : 0;
}
