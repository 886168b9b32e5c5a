/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Collects the violations that the model and the stand-in report. */
#ifndef STANDIN_REFEREE_H
#define STANDIN_REFEREE_H

void referee_start(void);
void referee_report(const char *rule, const char *text);

#endif
