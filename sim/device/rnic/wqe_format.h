/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The fields that the RNIC's kinds of WQE have in common. */
#ifndef RNIC_WQE_FORMAT_H
#define RNIC_WQE_FORMAT_H

/* A bit of the first header word, then two of the second. */
#define HEADER_GENERATION_1 5
#define HEADER_METADATA_SGE 11
#define HEADER_CHECK_SEQUENCE 30

/* A send's OOB starts with its operation, these three bits and its PSN, in one word. */
#define WQE_PSN_AT 8
#define WQE_FENCED 5
#define WQE_SIGNALED 6
#define WQE_SOLICITED 7
#define WQE_SSN_AT 12

#endif
