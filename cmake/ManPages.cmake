# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Manual pages, from Markdown through pandoc.

add_custom_target(man-pages ALL)

# mana_add_man_pages(NAME.SECTION.md...) builds each page into man/ and installs it.
function(mana_add_man_pages)
  if(NOT MANA_MAN_PAGES)
    return()
  endif()
  foreach(source IN LISTS ARGV)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM LAST_ONLY name)
    string(REGEX MATCH "[0-9]$" section ${name})
    set(directory "${libmana_BINARY_DIR}/man/man${section}")
    file(MAKE_DIRECTORY "${directory}")
    # Without -smart, pandoc turns the two dashes of an option into one long dash.
    add_custom_command(OUTPUT "${directory}/${name}"
      COMMAND "${MANA_PANDOC}" --standalone --from markdown-smart --to man
        --output "${directory}/${name}" "${source}"
      DEPENDS "${source}"
      COMMENT "Building manual page ${name}"
      VERBATIM)
    add_custom_target(man-${name} DEPENDS "${directory}/${name}")
    add_dependencies(man-pages man-${name})
    install(FILES "${directory}/${name}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}")
  endforeach()
endfunction()

# providers/mana/man is written for rdma-core's build, which has this name for the same job.
function(rdma_man_pages)
  mana_add_man_pages(${ARGV})
endfunction()
