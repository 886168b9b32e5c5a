# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

add_executable(mana-selftest
  main.c options.c report.c
  harness/adapter.c harness/completion.c harness/order.c harness/pair.c harness/pair_end.c
  harness/peer.c harness/post.c harness/step.c
  probes/cqe_fields.c probes/datagrams.c
  probes/assumptions.c probes/cq_arming.c probes/ethernet.c probes/failures.c probes/probes.c
  probes/psn_arming.c probes/psn_search.c probes/raw.c probes/rnic.c probes/trailer.c
  suite/batches.c suite/caps.c suite/concurrency.c suite/cq.c suite/crowds.c suite/data.c
  suite/disconnects.c suite/discovery.c suite/domains.c suite/errors.c suite/events.c suite/flush.c
  suite/handlers.c suite/inline.c suite/ordering.c suite/refusals.c suite/srq.c suite/states.c
  suite/statuses.c suite/suite.c suite/traits.c suite/ud.c suite/unsupported.c)
target_include_directories(mana-selftest PRIVATE .)
target_compile_definitions(mana-selftest PRIVATE _GNU_SOURCE SELFTEST_VERSION="${PROJECT_VERSION}")
target_link_libraries(mana-selftest PRIVATE mana::dv ${CMAKE_DL_LIBS})
install(TARGETS mana-selftest)
mana_add_man_pages(mana-selftest.1.md)
