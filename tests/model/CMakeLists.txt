# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(model_test_driver STATIC driver.c host.c)
target_include_directories(model_test_driver PUBLIC .)
target_link_libraries(model_test_driver PUBLIC mana_model PkgConfig::CMOCKA)

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/rnic/CMakeLists.txt")
  add_subdirectory(rnic)
endif()
