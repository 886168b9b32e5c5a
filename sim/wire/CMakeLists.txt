# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(wire STATIC frame_queue.c impairments.c wire.c)
target_include_directories(wire PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(wire PROPERTIES POSITION_INDEPENDENT_CODE ON)
