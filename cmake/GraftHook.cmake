# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Runs at the end of rdma-core's project() call.

# rdma-core puts lib, bin and include under this directory: make them the build's own.
set(PROJECT_BINARY_DIR "${libmana_BINARY_DIR}")
# Older releases assume that they are the top project.
set(CMAKE_SOURCE_DIR "${PROJECT_SOURCE_DIR}")
