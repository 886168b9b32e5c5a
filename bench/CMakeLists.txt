# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(bench-rig OBJECT bare.c rig.c work.c)
target_include_directories(bench-rig PUBLIC "${PROJECT_SOURCE_DIR}/selftest")
target_link_libraries(bench-rig PUBLIC manasim-uverbs mana::verbs Threads::Threads ${CMAKE_DL_LIBS})

add_executable(mana-bench cold.c lives.c main.c meter.c relay.c rows.c warm.c)
target_link_libraries(mana-bench PRIVATE bench-rig m)

# It replaces malloc, as a sanitizer does.
if(NOT MANA_SANITIZE)
  add_executable(mana-footprint footprint.c)
  target_link_libraries(mana-footprint PRIVATE bench-rig)
endif()
