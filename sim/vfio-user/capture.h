/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Writes the switch's frames to a pcap file, while one is open. */
#ifndef MANASIM_CAPTURE_H
#define MANASIM_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is a capture that is off. */
struct capture {
	struct pcap_dumper *dumper;
	char *path;
	bool lost_frames; /* a write has failed, to this file or an earlier one */
};

/* Takes the place of the file in use. On failure it says why, sets errno, and changes nothing. */
bool capture_start(struct capture *capture, const char *path);
void capture_stop(struct capture *capture);
void capture_frame(struct capture *capture, const uint8_t *frame, size_t length);
void capture_flush(struct capture *capture);

#endif
