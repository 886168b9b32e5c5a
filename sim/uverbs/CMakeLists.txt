# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(NL REQUIRED IMPORTED_TARGET libnl-3.0)

add_library(manasim-uverbs SHARED
  adapter.c clock.c command.c context.c control.c cq.c doorbell.c events.c firmware.c interpose.c
  kernel.c lock.c machine.c memory.c neighbour.c netlink.c object.c pinning.c qp.c query.c raw.c
  referee.c rnic_qp.c settings.c store.c sysfs.c)
target_compile_definitions(manasim-uverbs PRIVATE _GNU_SOURCE)
target_include_directories(manasim-uverbs INTERFACE "${PROJECT_SOURCE_DIR}/sim")
target_include_directories(manasim-uverbs SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/include")
target_link_libraries(manasim-uverbs
  PRIVATE mana_model wire PkgConfig::NL Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(manasim-uverbs PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(manasim-uverbs PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
# A sanitizer calls sigaction() while it starts, before instrumented code can run.
set_source_files_properties(interpose.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
