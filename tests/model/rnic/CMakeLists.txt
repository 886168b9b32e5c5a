# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(rnic_test_rig STATIC qp.c rig.c)
target_link_libraries(rnic_test_rig PUBLIC model_test_driver wire)

foreach(topic control datagram failure recovery referee switch transfer)
  mana_add_test(rnic_${topic}_test SOURCES ${topic}_test.c LIBRARIES rnic_test_rig)
endforeach()
