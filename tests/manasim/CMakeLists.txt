# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# These start manasim as a user does, which a cross-built program does not allow.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
foreach(topic command_line control protocol)
  mana_register_cases(manasim_${topic} ${topic}_cases NEEDS manasim
    ENVIRONMENT MANASIM=$<TARGET_FILE:manasim>)
endforeach()
