/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Everything that manasim has to say goes to standard error, a line at a time. */
#ifndef MANASIM_LOG_H
#define MANASIM_LOG_H

__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

#endif
