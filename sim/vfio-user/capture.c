// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "capture.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "log.h"
#include "wire.h"

/* Not pcap_dump_open(), for which "-" is standard output. */
static pcap_dumper_t *open_dumper(const char *path)
{
	pcap_t *format = pcap_open_dead(DLT_EN10MB, WIRE_MAX_FRAME);

	if (!format)
		return NULL;

	FILE *file = fopen(path, "we");
	pcap_dumper_t *dumper = file ? pcap_dump_fopen(format, file) : NULL;

	pcap_close(format);
	return dumper;
}

static void close_file(struct capture *capture)
{
	pcap_dump_close(capture->dumper);
	free(capture->path);
	capture->dumper = NULL;
	capture->path = NULL;
}

static void check_file(struct capture *capture)
{
	if (!ferror(pcap_dump_file(capture->dumper)))
		return;
	log_line("cannot write '%s': %s", capture->path, strerror(errno));
	capture->lost_frames = true;
	close_file(capture);
}

bool capture_start(struct capture *capture, const char *path)
{
	/* First, as the new file may be the same one. */
	capture_flush(capture);

	char *copy = strdup(path);
	pcap_dumper_t *dumper = copy ? open_dumper(path) : NULL;
	int err = errno;

	if (!dumper) {
		log_line("cannot write '%s': %s", path, strerror(err));
		free(copy);
		errno = err;
		return false;
	}
	capture_stop(capture);
	capture->dumper = dumper;
	capture->path = copy;
	return true;
}

void capture_stop(struct capture *capture)
{
	capture_flush(capture);
	if (capture->dumper)
		close_file(capture);
}

void capture_frame(struct capture *capture, const uint8_t *frame, size_t length)
{
	struct pcap_pkthdr header = { .caplen = length, .len = length };

	if (!capture->dumper)
		return;
	gettimeofday(&header.ts, NULL);
	pcap_dump((u_char *)capture->dumper, &header, frame);
	check_file(capture);
}

void capture_flush(struct capture *capture)
{
	if (!capture->dumper)
		return;
	pcap_dump_flush(capture->dumper);
	check_file(capture);
}
