# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Finishes the provider's target, and defines what a program in this tree links.

target_compile_options(mana PRIVATE ${MANA_OWN_FLAGS} -Wno-sign-compare)
target_include_directories(mana BEFORE PRIVATE
  $<TARGET_PROPERTY:mana-private-abi,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:mana-kernel-abi,INTERFACE_INCLUDE_DIRECTORIES>)
add_dependencies(mana mana-kernel-abi)

# libibverbs. The provider is loaded at run time, so LD_LIBRARY_PATH can swap it for stock.
add_library(mana-verbs INTERFACE)
target_include_directories(mana-verbs SYSTEM INTERFACE "${PROJECT_BINARY_DIR}/include")
target_link_libraries(mana-verbs INTERFACE ibverbs Threads::Threads)
add_dependencies(mana-verbs mana)
add_library(mana::verbs ALIAS mana-verbs)

# libibverbs and libmana.so.1, for the manadv functions.
add_library(mana-dv INTERFACE)
target_link_libraries(mana-dv INTERFACE mana mana::verbs)
add_library(mana::dv ALIAS mana-dv)
