// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The context, and what the provider says about a device. */
#include "support/connection.h"

static void each_device_that_the_kernel_lists_is_served(void **state)
{
	int count;
	struct ibv_device **devices = ibv_get_device_list(&count);

	assert_non_null(devices);
	ibv_free_device_list(devices);
	assert_int_equal(count, kernel_has("ethernet-device") ? 4 : 2);
	for (unsigned int adapter = 0; adapter < STANDIN_ADAPTERS; adapter++) {
		open_rnic(adapter);
		open_ethernet(adapter);
	}
}

static void a_context_holds_two_files_and_a_doorbell_page_until_it_is_closed(void **state)
{
	struct ibv_context *context = open_rnic(0);

	assert_int_equal(standin_objects(), 3);
	destroy(context);
	assert_int_equal(standin_objects(), 0);
}

static struct ibv_device_attr_ex query(struct ibv_context *context)
{
	struct ibv_device_attr_ex attr;

	assert_int_equal(ibv_query_device_ex(context, NULL, &attr), 0);
	return attr;
}

static void an_rnic_reports_the_limits_of_its_firmware(void **state)
{
	struct ibv_device_attr attr;

	set("max-mrs", "777");
	assert_int_equal(ibv_query_device(open_rnic(0), &attr), 0);
	assert_int_equal(attr.max_mr, 777);
	assert_int_equal(attr.max_qp_wr, 2048);
	assert_int_equal(attr.max_sge, MAX_SGE);
	assert_int_equal(attr.vendor_part_id, kernel_has("part-ids") ? 3 : 0);
}

static void an_rnic_has_a_system_image_guid_of_its_own(void **state)
{
	struct ibv_device_attr first = query(open_rnic(0)).orig_attr;
	struct ibv_device_attr second = query(open_rnic(1)).orig_attr;

	assert_int_not_equal(first.sys_image_guid, 0);
	assert_int_not_equal(first.sys_image_guid, second.sys_image_guid);
}

static void what_needs_the_kernel_is_not_advertised(void **state)
{
	struct ibv_device_attr attr = query(open_rnic(0)).orig_attr;

	assert_int_equal(attr.atomic_cap, IBV_ATOMIC_NONE);
	assert_int_equal(attr.max_srq, 0);
	assert_int_equal(attr.max_mcast_grp, 0);
}

/* DPDK's probe accepts part 0, or part 2 with some raw capability. */
static void only_a_device_with_raw_qps_passes_the_probe_of_dpdk(void **state)
{
	struct ibv_device_attr_ex attr = query(open_ethernet(0));

	assert_int_equal(attr.orig_attr.vendor_part_id, kernel_has("part-ids") ? 2 : 0);
	assert_int_equal(attr.orig_attr.phys_port_cnt, 2);
	if (kernel_has("ethernet-device")) {
		assert_true(attr.raw_packet_caps & IBV_RAW_PACKET_CAP_IP_CSUM);
		assert_int_equal(query(open_rnic(0)).raw_packet_caps, 0);
	}
}

static void an_ethernet_device_advertises_its_rss_and_tso(void **state)
{
	struct ibv_device_attr_ex attr = query(open_ethernet(0));

	skip_if(!kernel_has("ethernet-device"), "on this kernel no device is for Ethernet alone");
	assert_int_equal(attr.rss_caps.max_rwq_indirection_table_size, 64);
	assert_int_equal(attr.rss_caps.rx_hash_function, IBV_RX_HASH_FUNC_TOEPLITZ);
	assert_true(ibv_is_qpt_supported(attr.rss_caps.supported_qpts, IBV_QPT_RAW_PACKET));
	assert_true(ibv_is_qpt_supported(attr.tso_caps.supported_qpts, IBV_QPT_RAW_PACKET));
	assert_int_not_equal(attr.tso_caps.max_tso, 0);
}

static void a_program_built_with_an_older_header_gets_no_more_than_it_has_room_for(void **state)
{
	struct ibv_context *context = open_ethernet(0);
	size_t old_size = offsetof(struct ibv_device_attr_ex, tso_caps);
	union {
		struct ibv_device_attr_ex attr;
		uint8_t bytes[sizeof(struct ibv_device_attr_ex)];
	} answer;

	memset(&answer, 0xa5, sizeof(answer));
	assert_int_equal(
		verbs_get_ctx(context)->query_device_ex(context, NULL, &answer.attr, old_size), 0);
	assert_int_equal(answer.attr.orig_attr.max_qp_wr, 2048);
	for (size_t i = old_size; i < sizeof(answer); i++)
		assert_int_equal(answer.bytes[i], 0xa5);
}

static void the_port_is_active_and_takes_messages_of_16_mib_on_any_kernel(void **state)
{
	struct ibv_port_attr attr;

	assert_int_equal(ibv_query_port(open_rnic(0), 1, &attr), 0);
	assert_int_equal(attr.state, IBV_PORT_ACTIVE);
	assert_int_equal(attr.link_layer, IBV_LINK_LAYER_ETHERNET);
	assert_int_equal(attr.max_msg_sz, 16 << 20);
}

static void a_port_that_does_not_exist_is_refused(void **state)
{
	struct ibv_context *context = open_rnic(0);
	struct ibv_port_attr attr;

	assert_int_equal(ibv_query_port(context, 0, &attr), EINVAL);
	assert_int_equal(ibv_query_port(context, 3, &attr), EINVAL);
}

static void the_gid_table_holds_the_addresses_of_the_adapter(void **state)
{
	static const uint8_t address[16] = { [10] = 0xff, 0xff, 192, 0, 2, 2 };
	struct ibv_context *context = open_rnic(1);
	struct ibv_gid_entry entries[4];
	__be16 pkey;

	assert_int_equal(ibv_query_gid_ex(context, 1, IPV4_GID, entries, 0), 0);
	assert_memory_equal(entries[0].gid.raw, address, sizeof(address));
	assert_int_equal(entries[0].gid_type, IBV_GID_TYPE_ROCE_V2);
	assert_int_equal(ibv_query_gid_table(context, entries, COUNT_OF(entries), 0), 2);
	assert_int_equal(ibv_query_pkey(context, 1, 0, &pkey), 0);
	assert_int_equal(pkey, 0xffff);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_device_that_the_kernel_lists_is_served),
		TEST(a_context_holds_two_files_and_a_doorbell_page_until_it_is_closed),
		TEST(an_rnic_reports_the_limits_of_its_firmware),
		TEST(an_rnic_has_a_system_image_guid_of_its_own),
		TEST(what_needs_the_kernel_is_not_advertised),
		TEST(only_a_device_with_raw_qps_passes_the_probe_of_dpdk),
		TEST(an_ethernet_device_advertises_its_rss_and_tso),
		TEST(a_program_built_with_an_older_header_gets_no_more_than_it_has_room_for),
		TEST(the_port_is_active_and_takes_messages_of_16_mib_on_any_kernel),
		TEST(a_port_that_does_not_exist_is_refused),
		TEST(the_gid_table_holds_the_addresses_of_the_adapter),
	};

	return RUN(tests, argv);
}
