# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The server of one adapter is a library, so that it can be fuzzed.
add_library(vfio_user STATIC
  config_space.c connection.c dma.c interrupts.c log.c pci_function.c protocol.c referee.c
  requests.c)
target_compile_definitions(vfio_user PUBLIC _GNU_SOURCE)
target_include_directories(vfio_user PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(vfio_user PUBLIC mana_model wire PkgConfig::JSON_C)

add_executable(manasim capture.c control.c loop.c main.c nic.c options.c)
target_link_libraries(manasim PRIVATE vfio_user PkgConfig::PCAP)
install(TARGETS manasim)

mana_add_man_pages(manasim.1.md)
