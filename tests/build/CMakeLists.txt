# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The tests here compile these by themselves. This only puts them under the warnings and the linter.
add_library(build-test-programs OBJECT consumer.c whole_pages.c)
target_link_libraries(build-test-programs PRIVATE mana::dv)

add_executable(open_device open_device.c)
target_link_libraries(open_device PRIVATE mana::verbs)
