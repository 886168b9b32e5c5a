# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(model_test_driver STATIC driver.c frames.c host.c port.c)
target_include_directories(model_test_driver PUBLIC .)
target_link_libraries(model_test_driver PUBLIC mana_model PkgConfig::CMOCKA)

foreach(topic arming channel command memory queue receive schedule settings transmit)
  mana_add_test(model_${topic}_test SOURCES ${topic}_test.c LIBRARIES model_test_driver)
endforeach()

add_subdirectory(rnic)
