// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Address handles, by which a program tries whether a GID can be used */
#include "support/connection.h"

static struct ibv_ah_attr address_of(struct ibv_context *context, uint8_t gid_index)
{
	struct ibv_ah_attr attr = { .grh.sgid_index = gid_index, .is_global = true, .port_num = 1 };

	assert_int_equal(ibv_query_gid(context, 1, gid_index, &attr.grh.dgid), 0);
	return attr;
}

static void each_gid_makes_a_handle_that_holds_its_pd(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_device_attr device;

	assert_int_equal(ibv_query_device(pd->context, &device), 0);
	assert_true(device.max_ah > 0);
	for (uint8_t gid_index = IPV6_GID; gid_index <= IPV4_GID; gid_index++) {
		struct ibv_ah_attr attr = address_of(pd->context, gid_index);
		struct ibv_ah *ah = own(ibv_create_ah(pd, &attr));

		assert_ptr_equal(ah->pd, pd);
		assert_int_equal(try_destroy(pd), EBUSY);
		destroy(ah);
	}
	destroy(pd);
}

static void a_bad_address_is_refused(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_ah_attr bad[5];

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		bad[i] = address_of(pd->context, IPV4_GID);
	bad[0].is_global = false;
	bad[1].port_num = 0;
	bad[2].port_num = 200;
	bad[3].grh.sgid_index = 9;
	bad[4].grh.sgid_index = IPV6_GID;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		expect_refusal(ibv_create_ah(pd, &bad[i]), EINVAL);
}

static void the_ethernet_device_has_none(void **state)
{
	struct ibv_ah_attr attr = address_of(open_rnic(0), IPV4_GID);
	struct ibv_device_attr device;
	struct ibv_pd *pd;

	skip_if(!kernel_has("ethernet-device"), "the kernel has no Ethernet device");
	pd = own(ibv_alloc_pd(open_ethernet(0)));
	assert_int_equal(ibv_query_device(pd->context, &device), 0);
	assert_int_equal(device.max_ah, 0);
	expect_refusal(ibv_create_ah(pd, &attr), EOPNOTSUPP);
}

static void a_handle_outlives_its_device(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_ah_attr attr = address_of(pd->context, IPV4_GID);
	struct ibv_ah *ah = own(ibv_create_ah(pd, &attr));

	standin_unbind(0);
	run_device();
	expect_refusal(ibv_create_ah(pd, &attr), EIO);
	destroy(ah);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_gid_makes_a_handle_that_holds_its_pd),
		TEST(a_bad_address_is_refused),
		TEST(the_ethernet_device_has_none),
		TEST(a_handle_outlives_its_device),
	};

	return RUN(tests, argv);
}
