# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Installs the provider. rdma-core's own rules are not used: they fix the prefix when configuring,
# and would overwrite the distribution's mana.driver.

install(TARGETS mana LIBRARY)
install(FILES providers/mana/manadv.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/infiniband")
install(FILES providers/mana/ucx.env DESTINATION "${CMAKE_INSTALL_DATADIR}/libmana")

get_target_property(LIBRARY_VERSION mana VERSION)
set(staging "${PROJECT_BINARY_DIR}/install")
file(MAKE_DIRECTORY "${staging}")
file(CREATE_LINK ../libmana.so.${LIBRARY_VERSION} "${staging}/${PROVIDER_LINK}" SYMBOLIC)
install(FILES "${staging}/${PROVIDER_LINK}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/libibverbs")

configure_file(cmake/AtInstall.cmake.in "${staging}/AtInstall.cmake" @ONLY)
install(SCRIPT "${staging}/AtInstall.cmake")
install(FILES "${staging}/libmana.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
