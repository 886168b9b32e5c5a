# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A provider needs libibverbs' private headers, which no package installs: get rdma-core's source.

# Each release that can be downloaded, with the SHA-256 of its tarball in Debian.
set(RDMA_CORE_RELEASES 56.1 65.0)
set(RDMA_CORE_SHA256_56.1 63ce7f2baa7242c2dbc76375dac957c420187dd27f8c5e148efc07971ee522a8)
set(RDMA_CORE_SHA256_65.0 f6ba3d8b2c4aa334c5c883c1ad0772de339011123cff4fb1db32ae7a443fb7ca)

set(APT_HELPER /usr/lib/apt/apt-helper)

# Where to look for a release: the Debian mirrors that this machine uses, then rdma-core's own site.
function(rdma_core_urls release out)
  if(MANA_RDMA_CORE_URL)
    set(${out} "${MANA_RDMA_CORE_URL}" PARENT_SCOPE)
    return()
  endif()
  set(urls "")
  if(EXISTS ${APT_HELPER})
    execute_process(COMMAND apt-get indextargets --no-release-info --format "$(REPO_URI)"
      OUTPUT_VARIABLE urls ERROR_QUIET)
    string(REPLACE "\n" ";" urls "${urls}")
    list(FILTER urls INCLUDE REGEX "/debian(\\.list)?/$")
    list(REMOVE_DUPLICATES urls)
    list(TRANSFORM urls APPEND pool/main/r/rdma-core/rdma-core_${release}.orig.tar.gz)
  endif()
  set(upstream https://github.com/linux-rdma/rdma-core)
  set(${out} ${urls}
    ${upstream}/releases/download/v${release}/rdma-core-${release}.tar.gz
    ${upstream}/archive/refs/tags/v${release}.tar.gz PARENT_SCOPE)
endfunction()

# Sets OUT to what went wrong, or to nothing once FILE is there with the right checksum.
function(download_and_verify url file sha256 out)
  file(REMOVE "${file}")
  if(url MATCHES "/pool/main/" AND NOT MANA_RDMA_CORE_URL)
    # apt knows the machine's proxy and its mirror lists.
    execute_process(COMMAND ${APT_HELPER} -qq -o Acquire::Retries=3 download-file "${url}" "${file}"
      TIMEOUT 300 RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE reason)
    string(REGEX MATCH "E: [^\n]*" reason "${reason}")
  else()
    file(DOWNLOAD "${url}" "${file}" TLS_VERIFY ON INACTIVITY_TIMEOUT 30 TIMEOUT 300 STATUS status)
    list(POP_FRONT status failed reason)
  endif()
  set(problem "")
  if(failed)
    set(problem "download failed: ${reason}")
  else()
    file(SHA256 "${file}" actual)
    if(NOT actual STREQUAL sha256)
      set(problem "bad checksum: its SHA-256 is ${actual}")
    endif()
  endif()
  if(problem)
    file(REMOVE "${file}")
  endif()
  set(${out} "${problem}" PARENT_SCOPE)
endfunction()

# Sets OUT to the verified tarball of a release, which is downloaded unless the cache has it.
function(rdma_core_tarball release out)
  if(IS_ABSOLUTE "$ENV{XDG_CACHE_HOME}")
    set(cache "$ENV{XDG_CACHE_HOME}/libmana")
  elseif(IS_DIRECTORY "$ENV{HOME}")
    set(cache "$ENV{HOME}/.cache/libmana")
  else()
    set(cache "${CMAKE_BINARY_DIR}/downloads")
  endif()
  set(tarball "${cache}/rdma-core_${release}.orig.tar.gz")
  set(sha256 ${RDMA_CORE_SHA256_${release}})
  set(${out} "${tarball}" PARENT_SCOPE)

  file(LOCK "${cache}/rdma-core.lock" GUARD FUNCTION TIMEOUT 900)
  if(EXISTS "${tarball}")
    file(SHA256 "${tarball}" actual)
    if(actual STREQUAL sha256)
      return()
    endif()
    message(NOTICE "${tarball} has a bad checksum: downloading it again")
  endif()

  rdma_core_urls(${release} urls)
  set(attempts "")
  foreach(url IN LISTS urls)
    message(NOTICE "Downloading ${url}")
    download_and_verify("${url}" "${tarball}.part" ${sha256} problem)
    if(NOT problem)
      file(RENAME "${tarball}.part" "${tarball}")
      return()
    endif()
    string(APPEND attempts "  ${url}: ${problem}\n")
  endforeach()
  message(FATAL_ERROR "Cannot get rdma-core ${release} with SHA-256 ${sha256}.\n${attempts}"
    "To use a copy that you trust, pass -DMANA_RDMA_CORE=/path/to/tarball-or-tree.")
endfunction()

# Sets OUT to the tree inside TARBALL. Its top directory can have any name.
function(unpack_rdma_core tarball out)
  file(SHA256 "${tarball}" sha256)
  string(SUBSTRING ${sha256} 0 12 id)
  set(tree "${PROJECT_BINARY_DIR}/rdma-core/source-${id}")
  set(${out} "${tree}" PARENT_SCOPE)
  if(EXISTS "${tree}")
    return()
  endif()

  # The tree gets its name only when whole, so that an interrupted run starts again.
  set(scratch "${tree}.part")
  file(REMOVE_RECURSE "${scratch}")
  file(MAKE_DIRECTORY "${scratch}")
  execute_process(COMMAND "${CMAKE_COMMAND}" -E tar xf "${tarball}"
    WORKING_DIRECTORY "${scratch}" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  file(GLOB found RELATIVE "${scratch}" "${scratch}/*/libibverbs/driver.h")
  if(failed OR NOT found)
    file(REMOVE_RECURSE "${scratch}")
    message(FATAL_ERROR "${tarball} is not a tarball of rdma-core's source.")
  endif()
  string(REGEX REPLACE "/.*" "" top "${found}")
  file(RENAME "${scratch}/${top}" "${tree}")
  file(REMOVE_RECURSE "${scratch}")
endfunction()

# Sets OUT to the source tree that MANA_RDMA_CORE names.
function(mana_fetch_rdma_core out)
  file(REAL_PATH "${MANA_RDMA_CORE}" path BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
  if(MANA_RDMA_CORE IN_LIST RDMA_CORE_RELEASES)
    rdma_core_tarball(${MANA_RDMA_CORE} tarball)
    unpack_rdma_core("${tarball}" tree)
  elseif(EXISTS "${path}/libibverbs/driver.h")
    set(tree "${path}")
  elseif(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
    unpack_rdma_core("${path}" tree)
  else()
    list(JOIN RDMA_CORE_RELEASES " or " releases)
    message(FATAL_ERROR "MANA_RDMA_CORE is '${MANA_RDMA_CORE}'. "
      "Choose ${releases}, or give the path of an rdma-core source tree or tarball.")
  endif()
  if(NOT EXISTS "${tree}/providers/mana")
    message(FATAL_ERROR "${MANA_RDMA_CORE} has no providers/mana: libmana needs rdma-core 44 or later.")
  endif()

  # Probe results and objects from one tree are wrong for another.
  set(MANA_CONFIGURED_TREE "${tree}" CACHE STRING "The rdma-core of this build directory")
  mark_as_advanced(MANA_CONFIGURED_TREE)
  if(NOT MANA_CONFIGURED_TREE STREQUAL tree)
    message(FATAL_ERROR "${PROJECT_BINARY_DIR} was configured for another rdma-core. "
      "Use a new build directory for ${MANA_RDMA_CORE}.")
  endif()
  set(${out} "${tree}" PARENT_SCOPE)
endfunction()
