# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Compiled with the provider's private headers, so that it knows the layouts of this very build.

set(provider "${PROJECT_SOURCE_DIR}/providers/mana")

# No file that parses a number defines _GNU_SOURCE. With it, strtol() is a symbol of glibc 2.38, and
# the packaged program would not run on 2.34.
add_library(inspect STATIC
  basics.c counters.c cqes.c diagnose.c json.c locate.c lookup.c mappings.c memory.c phrases.c
  process.c slots.c snapshot.c tables.c text.c
  "${provider}/queue/words.c" "${provider}/rdma/status.c")
target_include_directories(inspect PUBLIC . "${provider}" "${PROJECT_BINARY_DIR}/providers/mana"
  $<TARGET_PROPERTY:mana-private-abi,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:mana-kernel-abi,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(inspect PUBLIC -Wno-sign-compare)
target_link_libraries(inspect PUBLIC mana::verbs PkgConfig::JSON_C)
add_dependencies(inspect mana-stamp mana-kernel-abi)

add_executable(mana-inspect main.c options.c)
target_link_libraries(mana-inspect PRIVATE inspect)
install(TARGETS mana-inspect)
mana_add_man_pages(mana-inspect.1.md)
