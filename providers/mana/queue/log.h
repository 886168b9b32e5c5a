/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The log, which libibverbs' VERBS_LOG_LEVEL and VERBS_LOG_FILE turn on. A line names a cause and
 * its cure. Writing one is a system call, so the caller holds no spin lock.
 */
#ifndef MANA_QUEUE_LOG_H
#define MANA_QUEUE_LOG_H

#include <stdbool.h>
#include <infiniband/verbs.h>

/* Before the first context is used. Further calls do nothing. */
void mana_log_open(void);
/* Work that is done only for the log asks this first. */
bool mana_log_is_on(void);
/* Keeps errno. */
__attribute__((cold, format(printf, 2, 3))) void mana_log_write(struct ibv_context *context,
								const char *format, ...);

/* Its arguments are evaluated only if the log is on. */
#define mana_log(context, ...) (mana_log_is_on() ? mana_log_write(context, __VA_ARGS__) : (void)0)

/* A part of a line. What does not fit is cut off. */
struct mana_text {
	char chars[1024];
};

__attribute__((format(printf, 2, 3))) void mana_text_add(struct mana_text *text, const char *format,
							 ...);
void mana_text_add_gid(struct mana_text *text, const union ibv_gid *gid);

#endif
