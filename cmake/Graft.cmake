# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Builds providers/mana as a part of rdma-core, without writing to rdma-core's tree.
#
# While rdma-core is being configured, add_subdirectory is ours. It leads providers/mana to our
# folder, and passes over what we do not need, which is most of rdma-core.

# util includes headers of libibmad and libibumad, though nothing links them.
set(GRAFT_FOLDERS "ccan|util|kernel-headers|libibverbs|libibmad|libibumad")
if(MANA_PEERS)
  string(APPEND GRAFT_FOLDERS "|librdmacm|lib(ibverbs|rdmacm)/examples|providers/[^/]+")
endif()

# CMake keeps a command that is redefined under its name with an underscore in front.
macro(add_subdirectory folder)
  if(NOT CMAKE_CURRENT_SOURCE_DIR STREQUAL RDMA_CORE_TREE)
    _add_subdirectory(${ARGV})
  elseif("${folder}" STREQUAL "providers/mana")
    graft_provider()
  elseif("${folder}" MATCHES "^(${GRAFT_FOLDERS})$")
    allow_spaces_in_paths()
    _add_subdirectory(${ARGV})
  endif()
endmacro()

# rdma-core's function of this name passes the map's path to the linker unquoted.
function(allow_spaces_in_paths)
  function(rdma_set_library_map target map)
    get_filename_component(map "${map}" ABSOLUTE)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${map}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${map}")
  endfunction()
endfunction()

# Runs inside rdma-core's top directory, whose flags and functions the provider inherits.
function(graft_provider)
  set(VERBS_PROVIDER_DIR "${BUILD_LIB}") # rdma_shared_provider fails if this is empty.
  _add_subdirectory("${libmana_SOURCE_DIR}/providers/mana" "${libmana_BINARY_DIR}/providers/mana")
  target_link_libraries(mana LINK_PRIVATE ${CMAKE_DL_LIBS}) # For libibverbs/compatible.c.
endfunction()

# Each of rdma-core's checks costs a compiler run. These hold for gcc 8, clang 10 and all later.
function(skip_settled_checks)
  foreach(check
      HAVE_C_WARNINGS HAVE_C_WMISSING_PROTOTYPES HAVE_C_WMISSING_DECLARATIONS HAVE_C_WWRITE_STRINGS
      HAVE_C_WFORMAT_2 HAVE_C_WFORMAT_NONLITERAL HAVE_C_WDATE_TIME HAVE_C_WNESTED_EXTERNS
      HAVE_C_WORKING_SHADOW HAVE_C_WORKING_MISSING_FIELD_INITIALIZERS HAVE_C_WSTRICT_PROTOTYPES
      HAVE_C_WOLD_STYLE_DEFINITION HAVE_C_WREDUNDANT_DECLS HAVE_NO_STRICT_ALIASING
      HAVE_WORKING_STRICT_ALIASING HAVE_FUNC_ATTRIBUTE_ALWAYS_INLINE HAVE_STDATOMIC
      HAVE_STATIC_ASSERT HAS_CLOEXEC LIBC_HAS_LIBRT HAVE_GLIBC_GETRANDOM HAVE_GLIBC_UAPI_COMPAT
      HAVE_WORKING_IF_H SUPPORTS_AS_NEEDED _LDSYMVER_SUCCESS)
    set(${check} 1 PARENT_SCOPE)
  endforeach()
endfunction()

function(mana_graft)
  skip_settled_checks()
  if(MANA_SANITIZE)
    # clang leaves a sanitizer's symbols for the program to supply.
    set(SUPPORTS_NO_UNDEFINED 0)
  endif()
  set(NO_PYVERBS 1)
  set(NO_MAN_PAGES ON CACHE INTERNAL "")
  set(ENABLE_VALGRIND OFF CACHE INTERNAL "")
  set(CMAKE_DISABLE_FIND_PACKAGE_Systemd ON)
  set(CMAKE_DISABLE_FIND_PACKAGE_UDev ON)
  set(CMAKE_PROJECT_rdma-core_INCLUDE "${PROJECT_SOURCE_DIR}/cmake/GraftHook.cmake")

  # This libibverbs is never installed. It reads its list of providers from the build directory
  # and finds them by the library path, so LD_LIBRARY_PATH alone chooses between ours and stock.
  set(CMAKE_INSTALL_SYSCONFDIR "${PROJECT_BINARY_DIR}/rdma-core/etc")
  set(VERBS_PROVIDER_DIR "" CACHE INTERNAL "")
  file(WRITE "${CMAKE_INSTALL_SYSCONFDIR}/libibverbs.d/mana.driver" "driver mana\n")
  # The files in lib/pkgconfig then describe the build directory.
  set(CMAKE_INSTALL_LIBDIR "${PROJECT_BINARY_DIR}/lib")
  set(CMAKE_INSTALL_INCLUDEDIR "${PROJECT_BINARY_DIR}/include")

  set(binary_dir "${PROJECT_BINARY_DIR}/rdma-core/build")
  add_subdirectory("${RDMA_CORE_TREE}" "${binary_dir}" EXCLUDE_FROM_ALL)
  if(NOT TARGET mana)
    message(FATAL_ERROR "rdma-core has no DMA barriers for ${CMAKE_SYSTEM_PROCESSOR}.")
  endif()
  set_property(TARGET ibverbs PROPERTY BUILD_RPATH "${PROJECT_BINARY_DIR}/lib")

  get_directory_property(release DIRECTORY "${RDMA_CORE_TREE}" DEFINITION PACKAGE_VERSION)
  get_directory_property(suffix DIRECTORY "${RDMA_CORE_TREE}" DEFINITION IBVERBS_PROVIDER_SUFFIX)
  set(RDMA_CORE_VERSION ${release} PARENT_SCOPE)
  set(PROVIDER_LINK libmana${suffix} PARENT_SCOPE)
  message(STATUS "Building libmana${suffix} for rdma-core ${release}")

  add_custom_target(provider ALL DEPENDS mana)

  if(MANA_PEERS)
    add_peers_target("${CMAKE_INSTALL_SYSCONFDIR}/libibverbs.d")
  endif()
endfunction()

# What programs need beside this libibverbs when they cannot use the distribution's builds:
# librdmacm, the libraries of the vendors that they link, and rxe.
function(add_peers_target config_dir)
  string(REPLACE .so "" rxe rxe${suffix})
  add_custom_target(peers
    COMMAND "${CMAKE_COMMAND}" -E copy "${binary_dir}/providers/rxe/rxe.driver" "${config_dir}"
    VERBATIM)
  foreach(target rdmacm rspreload ${rxe} efa hns mlx4 mlx5)
    if(TARGET ${target})
      add_dependencies(peers ${target})
    endif()
  endforeach()
endfunction()
