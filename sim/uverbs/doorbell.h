/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Doorbell pages. They admit no access, so that each store faults and reaches the model. */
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

#endif
