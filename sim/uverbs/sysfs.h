/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The ports' counters as files, for other processes to read: see MANASIM_SYSFS in standin.h. */
#ifndef STANDIN_SYSFS_H
#define STANDIN_SYSFS_H

/* Both need the machine's lock. */
void sysfs_update(void);
/* For a forked child, whose copy of the machine must not write to its parent's files */
void sysfs_forget(void);

#endif
