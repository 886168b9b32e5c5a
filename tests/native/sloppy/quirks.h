/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The ways in which a random program departs from a tidy one. Stock 65.0 tolerates each. */
#ifndef QUIRKS_H
#define QUIRKS_H

/* clang-format off */
#define TOLERATED_QUIRKS(X)				\
	/* Creating */					\
	X(asks_for_more_than_max_qp_wr)			\
	X(asks_for_an_empty_queue)			\
	X(asks_for_what_was_written_back)		\
	X(asks_for_no_sges)				\
	X(asks_for_inline_data)				\
	X(asks_for_a_cq_of_max_cqe)			\
	X(asks_for_a_cq_far_above_max_cqe)		\
	X(asks_for_a_cq_of_one)				\
	X(asks_for_a_cq_of_none)			\
	X(asks_for_half_a_cq)				\
	X(puts_many_qps_on_a_cq)			\
	X(gives_sq_sig_all_any_value)			\
	X(uses_a_parent_domain)				\
	X(sets_manadv_allocators)			\
	X(registers_with_unused_rights)			\
	X(registers_at_another_iova)			\
	/* Connecting */				\
	X(leaves_rubbish_in_unmasked_attributes)	\
	X(gives_optional_attributes)			\
	X(gives_mr_flags_as_qp_access)			\
	X(gives_no_qp_access)				\
	X(gives_a_psn_of_32_bits)			\
	X(gives_any_read_limits)			\
	X(gives_infiniband_addressing)			\
	X(gives_each_side_its_own_mtu)			\
	X(repeats_a_state)				\
	X(leaves_the_receiver_in_rtr)			\
	X(reconnects)					\
	/* Posting */					\
	X(passes_no_bad_wr)				\
	X(posts_an_empty_chain)				\
	X(posts_up_to_a_power_of_two)			\
	X(posts_until_refused)				\
	X(posts_empty_sges)				\
	X(posts_empty_messages)				\
	X(posts_a_receive_above_max_msg_sz)		\
	X(flags_inline_without_a_grant)		\
	X(flags_checksum_offload)			\
	X(flags_unknown_bits)				\
	X(leaves_rubbish_in_unused_fields)		\
	X(never_signals)				\
	/* Polling */					\
	X(polls_one_at_a_time)				\
	X(polls_for_nothing)				\
	X(arms_without_a_channel)			\
	/* Destroying */				\
	X(destroys_what_is_in_use)			\
	X(destroys_a_busy_neighbour)			\
	X(frees_its_parent_domain_early)		\
	X(closes_without_destroying)

/* The manual's table of deliberate differences has a row for each of these. */
#define DELIBERATE_QUIRKS(X)				\
	X(asks_for_more_than_4096_inline_bytes)		\
	X(sends_inline_past_its_grant)			\
	X(flags_a_read_inline_with_a_grant)		\
	X(sends_inline_from_an_iova)			\
	X(posts_more_sges_than_granted)			\
	X(posts_small_requests_past_its_grant)		\
	X(asks_for_a_deep_queue_of_many_sges)		\
	X(frees_a_pd_before_its_parent_domain)		\
	X(gives_timers_out_of_range)			\
	X(makes_an_illegal_transition)			\
	X(omits_a_required_attribute)			\
	X(gives_a_forbidden_attribute)

#define AS_ENUMERATOR(name) name,
enum quirk {
	TOLERATED_QUIRKS(AS_ENUMERATOR)
	DELIBERATE_QUIRKS(AS_ENUMERATOR)
	QUIRKS
};
/* clang-format on */

#define FIRST_DELIBERATE asks_for_more_than_4096_inline_bytes
#define QUIRK_BIT(quirk) (1ull << (quirk))

_Static_assert(QUIRKS <= 64, "a program's quirks are the bits of one word");

#endif
