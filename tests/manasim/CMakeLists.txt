# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# These start manasim as a user does, which a cross-built program does not allow.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(topic command_line control protocol)
  mana_register_test(manasim_${topic}
    COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${topic}_cases.py --verbose
    ENVIRONMENT MANASIM=$<TARGET_FILE:manasim>)
endforeach()
