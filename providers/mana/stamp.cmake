# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Writes the header OUTPUT, with the provider's VERSION and a digest of its HEADERS. mana-inspect
# reads a provider's structures only if it was itself compiled with the same digest.

set(digests "")
foreach(header IN LISTS HEADERS)
  file(SHA256 "${header}" digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
file(WRITE "${OUTPUT}"
  "#define MANA_VERSION \"${VERSION}\"\n#define MANA_HEADER_DIGEST \"${digest}\"\n")
