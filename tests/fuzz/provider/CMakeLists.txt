# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The provider's parsers, under the checks of tests/robust/forgery.

mana_add_seeds(provider robust-script)

foreach(parser rdma_cqes ethernet_cqes packet_headers)
  mana_add_fuzzer(provider_${parser}_fuzzer SOURCES ${parser}_fuzzer.c abort.c
    LIBRARIES robust-forgery -Wl,--no-as-needed manasim-uverbs mana::dv)
  mana_register_fuzzer(provider_${parser}_fuzzer provider)
endforeach()
