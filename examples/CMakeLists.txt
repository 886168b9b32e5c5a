# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

foreach(example rc_echo raw_rss)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE mana::verbs)
endforeach()
