# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
rdma_man_pages(
  manadv.7.md
  manadv_alloc_pd.3.md
  manadv_init_obj.3.md
  manadv_set_context_attr.3.md
)
