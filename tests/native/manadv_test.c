// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The ABI of libmana.so.1, which programs built against stock rely on. */
#include <assert.h>
#include <dlfcn.h>

#include <infiniband/manadv.h>

#include "support/connection.h"
#include "support/raw.h"

#define AT(type, member, offset) \
	static_assert(offsetof(struct type, member) == (offset), #type "." #member " has moved")
#define SIZED(type, size) static_assert(sizeof(struct type) == (size), #type " has changed size")

SIZED(manadv_ctx_allocators, 24);
AT(manadv_ctx_allocators, alloc, 0);
AT(manadv_ctx_allocators, free, 8);
AT(manadv_ctx_allocators, data, 16);
SIZED(manadv_qp, 32);
AT(manadv_qp, sq_buf, 0);
AT(manadv_qp, sq_count, 8);
AT(manadv_qp, sq_size, 12);
AT(manadv_qp, sq_id, 16);
AT(manadv_qp, tx_vp_offset, 20);
AT(manadv_qp, db_page, 24);
SIZED(manadv_cq, 16);
AT(manadv_cq, buf, 0);
AT(manadv_cq, count, 8);
AT(manadv_cq, cq_id, 12);
SIZED(manadv_rwq, 32);
AT(manadv_rwq, buf, 0);
AT(manadv_rwq, count, 8);
AT(manadv_rwq, size, 12);
AT(manadv_rwq, wq_id, 16);
AT(manadv_rwq, db_page, 24);
SIZED(manadv_pd, 4);
SIZED(manadv_obj, 64);
AT(manadv_obj, qp.out, 8);
AT(manadv_obj, cq.in, 16);
AT(manadv_obj, rwq.in, 32);
AT(manadv_obj, pd.in, 48);
static_assert(MANADV_OBJ_QP == 1 && MANADV_OBJ_CQ == 2 && MANADV_OBJ_RWQ == 4 && MANADV_OBJ_PD == 8,
	      "the object bits have changed");
static_assert(MANADV_CTX_ATTR_BUF_ALLOCATORS == 0 && MANADV_PD_FLAGS_SHORT_PDN == 1,
	      "a constant has changed");

static void each_function_has_the_symbol_version_that_stock_gave_it(void **state)
{
	assert_non_null(dlvsym(RTLD_DEFAULT, "manadv_set_context_attr", "MANA_1.0"));
	assert_non_null(dlvsym(RTLD_DEFAULT, "manadv_init_obj", "MANA_1.0"));
	assert_non_null(dlvsym(RTLD_DEFAULT, "manadv_alloc_pd", "MANA_1.1"));
}

static void an_unknown_or_missing_context_attribute_is_refused(void **state)
{
	struct ibv_context *context = open_ethernet(0);
	struct manadv_ctx_allocators allocators = { 0 };

	assert_int_equal(manadv_set_context_attr(context, 1, &allocators), EOPNOTSUPP);
	assert_int_equal(manadv_set_context_attr(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, NULL),
			 EINVAL);
}

static uint32_t pd_number(struct ibv_pd *pd)
{
	struct manadv_pd out = { .pdn = UINT32_MAX };

	assert_int_equal(manadv_init_obj(&(struct manadv_obj){ .pd = { pd, &out } }, MANADV_OBJ_PD),
			 0);
	return out.pdn;
}

static void a_pd_has_its_number_where_the_kernel_reports_one(void **state)
{
	struct ibv_context *context = open_rnic(0);
	struct ibv_pd *first = own(ibv_alloc_pd(context));
	struct ibv_pd *second = own(manadv_alloc_pd(context, 0));

	if (!kernel_has("pd-numbers"))
		assert_int_equal(pd_number(first), 0);
	else
		assert_int_not_equal(pd_number(first), pd_number(second));
	assert_int_equal(pd_number(own(try_alloc_port_domain(second, 1))), pd_number(second));
}

static void a_short_pd_number_is_granted_or_refused_but_never_faked(void **state)
{
	struct ibv_context *context = open_rnic(0);

	if (!kernel_has("pd-numbers"))
		expect_refusal(manadv_alloc_pd(context, MANADV_PD_FLAGS_SHORT_PDN), EOPNOTSUPP);
	else
		assert_in_range(pd_number(own(manadv_alloc_pd(context, MANADV_PD_FLAGS_SHORT_PDN))),
				1, UINT16_MAX);
}

static void an_unknown_pd_flag_is_refused(void **state)
{
	struct ibv_context *context = open_rnic(0);

	expect_refusal(manadv_alloc_pd(context, 2), EINVAL);
}

static void the_cq_of_an_rnic_is_described_with_the_size_of_its_ring(void **state)
{
	struct ibv_cq *cq = create_cq(open_rnic(0), 100);
	struct standin_queue ring = standin_cq_queue(cq);
	struct manadv_cq out;

	assert_int_equal(manadv_init_obj(&(struct manadv_obj){ .cq = { cq, &out } }, MANADV_OBJ_CQ),
			 0);
	assert_ptr_equal(out.buf, ring.buffer);
	assert_int_equal(out.count, ring.size / 64);
	assert_int_equal(out.cq_id, ring.id);
}

static void the_shorter_structure_of_an_older_program_is_not_overrun(void **state)
{
	struct ibv_cq *cq = create_cq(open_rnic(0), 64);
	struct manadv_cq out;
	/* Where the PD's pair would be, there is whatever came next on that program's stack. */
	struct manadv_obj old = { .cq = { cq, &out }, .pd = { (void *)1, (void *)1 } };

	assert_int_equal(manadv_init_obj(&old, MANADV_OBJ_CQ), 0);
	assert_ptr_equal(old.pd.out, (void *)1);
}

/* Each case asks for a good CQ too, which must not be filled in. */
static void expect_init_refused(struct manadv_obj objects, uint64_t types, struct ibv_cq *cq)
{
	struct manadv_cq out = { 0 };

	objects.cq.in = cq;
	objects.cq.out = &out;
	assert_int_equal(manadv_init_obj(&objects, types | MANADV_OBJ_CQ), EINVAL);
	assert_null(out.buf);
}

static void describing_an_unknown_missing_or_wrong_object_fills_in_nothing(void **state)
{
	struct endpoint *rc = create_endpoint(0);
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp *raw = create_raw_qp(port, 64, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_qp *rss = create_rss_qp(port, own(try_create_table(&wq, 0)));
	struct manadv_qp out = { 0 };

	expect_init_refused((struct manadv_obj){ 0 }, 16, raw->send_cq);
	expect_init_refused((struct manadv_obj){ 0 }, 1ull << 32, raw->send_cq);
	expect_init_refused((struct manadv_obj){ 0 }, MANADV_OBJ_RWQ, raw->send_cq);
	expect_init_refused((struct manadv_obj){ 0 }, MANADV_OBJ_PD, raw->send_cq);
	expect_init_refused((struct manadv_obj){ .qp = { raw, NULL } }, MANADV_OBJ_QP,
			    raw->send_cq);
	expect_init_refused((struct manadv_obj){ .qp = { rc->qp, &out } }, MANADV_OBJ_QP,
			    rc->send_cq);
	expect_init_refused((struct manadv_obj){ .qp = { rss, &out } }, MANADV_OBJ_QP,
			    raw->send_cq);
	assert_null(out.sq_buf);
	assert_int_equal(manadv_init_obj(NULL, MANADV_OBJ_QP), EINVAL);
}

static void the_device_of_another_vendor_is_refused_and_left_untouched(void **state)
{
	static const uint8_t zeros[1024];
	uint8_t *private = allocate(2 * sizeof(zeros) + sizeof(struct ibv_context));
	struct ibv_context *context = (struct ibv_context *)(private + sizeof(zeros));
	struct ibv_qp qp = { .context = context, .qp_type = IBV_QPT_RAW_PACKET };
	struct ibv_cq cq = { .context = context };
	struct ibv_wq wq = { .context = context };
	struct ibv_pd pd = { .context = context };
	struct manadv_ctx_allocators allocators = { allocator_take, allocator_give_back, NULL };
	void *out = allocate(sizeof(zeros));
	struct manadv_obj objects = { { &qp, out }, { &cq, out }, { &wq, out }, { &pd, out } };

	context->device = allocate(4096);
	assert_int_equal(
		manadv_set_context_attr(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &allocators),
		EOPNOTSUPP);
	expect_refusal(manadv_alloc_pd(context, 0), EOPNOTSUPP);
	for (uint64_t type = MANADV_OBJ_QP; type <= MANADV_OBJ_PD; type *= 2)
		assert_int_equal(manadv_init_obj(&objects, type), EOPNOTSUPP);
	assert_memory_equal(out, zeros, sizeof(zeros));
	assert_memory_equal(private, zeros, sizeof(zeros));
	assert_memory_equal(context + 1, zeros, sizeof(zeros));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_function_has_the_symbol_version_that_stock_gave_it),
		TEST(an_unknown_or_missing_context_attribute_is_refused),
		TEST(a_pd_has_its_number_where_the_kernel_reports_one),
		TEST(a_short_pd_number_is_granted_or_refused_but_never_faked),
		TEST(an_unknown_pd_flag_is_refused),
		TEST(the_cq_of_an_rnic_is_described_with_the_size_of_its_ring),
		TEST(the_shorter_structure_of_an_older_program_is_not_overrun),
		TEST(describing_an_unknown_missing_or_wrong_object_fills_in_nothing),
		TEST(the_device_of_another_vendor_is_refused_and_left_untouched),
	};

	return RUN(tests, argv);
}
