/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Doorbell pages. Each store to one raises SIGBUS, whose handler takes it to the model. */
#ifndef STANDIN_DOORBELL_H
#define STANDIN_DOORBELL_H

#include <signal.h>

#include "context.h"

/* Returns an errno. */
int doorbell_map(struct context *context, size_t length, int flags, off_t offset, void **page);
/* `is_replaced` is for a MAP_FIXED over the page, which unmaps it but keeps its address taken. */
void doorbell_unmap(void *page, bool is_replaced);
void doorbell_restart_log(bool on);

/* These two are called without the machine's lock. */
bool is_doorbell_page(const void *address);
/* False if the fault was no store to a doorbell. */
bool doorbell_handle_fault(void *address, ucontext_t *thread);

/* In interpose.c, which keeps the handler in front of any that the program installs. */
void trap_faults(void);
/* Also there: mmap() with MAP_FIXED, which is not mistaken for the program's own. */
bool map_page_at(void *page, int protection, int flags, int fd);

#endif
