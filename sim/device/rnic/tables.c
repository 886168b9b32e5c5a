// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "device/rnic/tables.h"

#include "device/rnic_hooks.h"

#define LIMIT(index, name_, initial_, max_, help_)            \
	[(index)-FIRST_RNIC_SETTING] = { .name = (name_),     \
					 .help = (help_),     \
					 .kind = MODEL_LIMIT, \
					 .min = 1,            \
					 .max = (max_),       \
					 .initial = (initial_) }

#define CHOICE(index, name_, choices_, help_)                                                \
	[(index)-FIRST_RNIC_SETTING] = {                                                     \
		.name = (name_), .help = (help_), .kind = MODEL_LIMIT, .choices = (choices_) \
	}

/* The first choice is the default: a reading under which rdma-core's own provider works. */
#define SWITCH(index, name_, choices_, help_)                                                 \
	[(index)-FIRST_RNIC_SETTING] = {                                                      \
		.name = (name_), .help = (help_), .kind = MODEL_SWITCH, .choices = (choices_) \
	}

const struct model_setting rnic_settings[] = {
	LIMIT(SETTING_MAX_QP_WR, "max-qp-wr", 2048, 1 << 20,
	      "The most work requests in a queue of a program's QP."),
	LIMIT(SETTING_MAX_SEND_SGE, "max-send-sge", 30, 30, "The most SGEs in a send request."),
	LIMIT(SETTING_MAX_RECEIVE_SGE, "max-recv-sge", 15, 15,
	      "The most SGEs in a receive or a READ."),
	LIMIT(SETTING_MAX_READS, "max-rd-atomic", RNIC_MAX_READS, RNIC_MAX_READS,
	      "The most READs that a QP may have in flight in each direction."),
	LIMIT(SETTING_MAX_CQ_ENTRIES, "max-cq-entries", 1 << 22, 1 << 24,
	      "The most entries in the ring of an RNIC CQ."),
	CHOICE(SETTING_QP_LIMIT, "qp-limit", MODEL_CHOICES("requests", "ring-bytes"),
	       "Whether a QP is held to max-qp-wr requests, or only to the bytes that so many of the largest WQEs take."),
	SWITCH(SETTING_ERROR_CQES, "error-cqes", MODEL_CHOICES("on", "off"),
	       "Whether the firmware offers error CQEs; without them only QP_FATAL tells of a failure."),
	SWITCH(SETTING_ERROR_SPREAD, "error-spread",
	       MODEL_CHOICES("failed-queue", "twice", "both-sides", "every-queue"),
	       "Whether a failure gives one error CQE, the same one twice, or also 0x1c7 on the other side or on every other queue."),
	SWITCH(SETTING_SEND_ERROR_QUEUE, "send-error-queue", MODEL_CHOICES("by-origin", "sq", "rq"),
	       "Which requester queue an RC send-side error CQE names; by origin, the RQ for what a response caused."),
	SWITCH(SETTING_ERROR_PSN, "error-psn", MODEL_CHOICES("packet", "first", "last"),
	       "Which of the failed request's PSNs an error CQE holds."),
	SWITCH(SETTING_QP_FATAL, "qp-fatal", MODEL_CHOICES("always", "without-cqes"),
	       "Whether QP_FATAL accompanies an error CQE, or is raised only in place of one."),
	SWITCH(SETTING_FLUSH_CQES, "flush-cqes",
	       MODEL_CHOICES("busy-queues", "busy-rq", "never", "always"),
	       "Which sides of a QP get a 0x1c7 CQE from a modify to ERR; always includes idle and failed ones."),
	SWITCH(SETTING_ARMED_PSN, "armed-psn", MODEL_CHOICES("cumulative", "exact"),
	       "Whether a type 7 CQE holds the newest acknowledged PSN or the armed one."),
	SWITCH(SETTING_SECOND_PSN_ARM, "second-psn-arm", MODEL_CHOICES("replaces", "ignored"),
	       "What a PSN arm does while another still stands."),
	SWITCH(SETTING_PSN_ARM_IN_ERROR, "psn-arm-in-error", MODEL_CHOICES("ignored", "fires"),
	       "What arming an acknowledged PSN does on a QP in ERR."),
	SWITCH(SETTING_NAK_CQES, "nak-cqes", MODEL_CHOICES("never", "keep-arm", "spend-arm"),
	       "Whether an RNR or sequence NAK gives a type 7 CQE: once an arm, with the refused PSN, or in place of the armed CQE, with the acknowledged PSN."),
	SWITCH(SETTING_TRAILER_READ, "trailer-read", MODEL_CHOICES("on-retry", "eagerly"),
	       "Whether the rollback trailer serves only retransmission, or also starts WQEs that no doorbell has announced."),
	SWITCH(SETTING_RECEIVE_CREDITS, "receive-credits", MODEL_CHOICES("none", "counted"),
	       "Whether the WQE counts of RQ doorbells limit reception and appear as credits in ACK syndromes."),
	SWITCH(SETTING_UC_SEND_ERROR, "uc-send-error", MODEL_CHOICES("error-cqe", "send-cqe"),
	       "Whether a failed UC send gives an error CQE, or a send CQE with a vendor code."),
	SWITCH(SETTING_UC_BAD_REQUEST, "uc-bad-request", MODEL_CHOICES("dropped", "fatal"),
	       "What a message that is too long, or has a bad rkey, does to the UC QP that receives it."),
	SWITCH(SETTING_ILLEGAL_MODIFY, "illegal-modify", MODEL_CHOICES("refused", "accepted"),
	       "What the firmware does with an illegal QP transition, or one that lacks an attribute."),
	SWITCH(SETTING_RECEIVE_POSITION, "receive-position", MODEL_CHOICES("exact", "low-bits-set"),
	       "Whether the five bits below the unit are clear in the WQE position of a receive CQE."),
	SWITCH(SETTING_RECEIVE_TYPE, "receive-type", MODEL_CHOICES("send", "datagram", "unlisted"),
	       "Whether the CQE for a plain SEND received on RC or UC has type 3, type 1 as on UD, or a type that no driver names."),
	SWITCH(SETTING_UC_SEND_POSITION, "uc-send-position", MODEL_CHOICES("full", "24-bits"),
	       "Whether all 27 bits of the WQE position in a UC or UD send CQE are valid, or the top three are wrong."),
	SWITCH(SETTING_UD_USER_DOORBELL, "ud-user-doorbell", MODEL_CHOICES("accepted", "refused"),
	       "Whether the firmware creates a UD QP on a doorbell page other than the kernel's."),
	SWITCH(SETTING_UD_ADDRESS_KEY, "ud-address-key", MODEL_CHOICES("any", "physical"),
	       "Whether any MR can hold the address of a UD send, or only the kernel's kind, of bus addresses."),
	SWITCH(SETTING_UD_IMMEDIATE, "ud-immediate", MODEL_CHOICES("carried", "refused"),
	       "Whether a UD send with an immediate is carried out, or fails."),
	SWITCH(SETTING_UD_SGES, "ud-sges", MODEL_CHOICES("many", "two"),
	       "Whether a UD send or receive may have as many SGEs as fit, or fails with more than two for data."),
	SWITCH(SETTING_UD_LONG_DATAGRAM, "ud-long-datagram", MODEL_CHOICES("dropped", "fatal"),
	       "What a datagram that is too long for its buffer does to the UD QP that receives it."),
	SWITCH(SETTING_UD_SEND_ERROR, "ud-send-error",
	       MODEL_CHOICES("error-cqe", "send-cqe", "survived"),
	       "Whether a failed UD send stops the QP with an error CQE, stops it with a send CQE that has a vendor code, or gives that CQE and lets the QP go on."),
};

const size_t rnic_setting_count = COUNT_OF(rnic_settings);

#define NAME(index, name) [(index)-FIRST_RNIC_COUNTER] = (name)

/* The bytes of a transport are payload: as sent, and as placed in memory. */
const char *const rnic_counter_names[] = {
	NAME(COUNTER_RC_TX_BYTES, "rc_tx_bytes"),
	NAME(COUNTER_RC_RX_BYTES, "rc_rx_bytes"),
	NAME(COUNTER_UC_TX_BYTES, "uc_tx_bytes"),
	NAME(COUNTER_UC_RX_BYTES, "uc_rx_bytes"),
	NAME(COUNTER_UD_TX_BYTES, "ud_tx_bytes"),
	NAME(COUNTER_UD_RX_BYTES, "ud_rx_bytes"),
	NAME(COUNTER_ROCE_TX_PACKETS, "roce_tx_packets"),
	NAME(COUNTER_ROCE_RX_PACKETS, "roce_rx_packets"),
	NAME(COUNTER_ROCE_TX_BYTES, "roce_tx_bytes"),
	NAME(COUNTER_ROCE_RX_BYTES, "roce_rx_bytes"),
	NAME(COUNTER_ROCE_DAMAGED, "roce_rx_damaged"),
	NAME(COUNTER_ROCE_DROPPED, "roce_rx_dropped"),
	NAME(COUNTER_RX_SENDS, "rdma_rx_sends"),
	NAME(COUNTER_RX_WRITES, "rdma_rx_writes"),
	NAME(COUNTER_RX_READS, "rdma_rx_reads"),
	NAME(COUNTER_RX_DUPLICATES, "rc_rx_duplicates"),
	NAME(COUNTER_TIMEOUTS, "rc_timeouts"),
	NAME(COUNTER_ROLLBACKS, "rc_rollbacks"),
	NAME(COUNTER_IMPLICIT_NAKS, "rc_implicit_naks"),
	NAME(COUNTER_TX_SEQUENCE_NAKS, "rc_tx_sequence_naks"),
	NAME(COUNTER_RX_SEQUENCE_NAKS, "rc_rx_sequence_naks"),
	NAME(COUNTER_TX_RNR_NAKS, "rc_tx_rnr_naks"),
	NAME(COUNTER_RX_RNR_NAKS, "rc_rx_rnr_naks"),
	NAME(COUNTER_RETRIES_EXHAUSTED, "rc_retries_exhausted"),
	NAME(COUNTER_RNR_RETRIES_EXHAUSTED, "rc_rnr_retries_exhausted"),
	NAME(COUNTER_PSN_CQES, "rc_psn_cqes"),
	NAME(COUNTER_ERROR_CQES, "rdma_error_cqes"),
	NAME(COUNTER_QP_FAILURES, "rdma_qp_failures"),
};

const size_t rnic_counter_count = COUNT_OF(rnic_counter_names);
