# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Compiler flags: the build type, the instrumented variants and the warnings.

if(NOT CMAKE_BUILD_TYPE)
  if(MANA_SANITIZE OR MANA_COVERAGE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  else()
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()
# As in rdma-core, the two types differ only in whether assertions are compiled in.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -DNDEBUG")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# ASan and TSan must see all the code in the process. The other checks are for ours alone.
set(process_wide "")
set(ours_alone "")
if(MANA_SANITIZE STREQUAL "thread")
  set(process_wide -fsanitize=thread)
elseif(MANA_SANITIZE MATCHES "^(address|fuzzer)$")
  set(process_wide -fsanitize=address -fno-omit-frame-pointer)
  set(ours_alone -fsanitize=undefined -fno-sanitize-recover=undefined)
elseif(MANA_SANITIZE)
  message(FATAL_ERROR "MANA_SANITIZE is '${MANA_SANITIZE}'. Choose address, thread or fuzzer.")
endif()
if(MANA_SANITIZE STREQUAL "fuzzer")
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "MANA_SANITIZE=fuzzer needs clang: "
      "pass -DCMAKE_C_COMPILER=clang, in a new build directory.")
  endif()
  list(APPEND ours_alone -fsanitize=fuzzer-no-link)
endif()
if(MANA_COVERAGE)
  list(APPEND ours_alone --coverage -fprofile-update=atomic)
endif()
add_compile_options(${process_wide})
add_link_options(${process_wide} ${ours_alone})

# rdma-core's dialect leaves unused parameters alone: callbacks are full of them.
set(MANA_OWN_FLAGS -Wall -Wextra -Wno-unused-parameter ${ours_alone})
if(MANA_WERROR)
  list(APPEND MANA_OWN_FLAGS -Werror)
endif()
