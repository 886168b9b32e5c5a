# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The distribution's libibverbs owns libmana.so.1 and the provider link, and RPM cannot divert a
# file. So ours live in a directory of their own, which ld.so.conf.d puts first for programs that
# link the library, and which mana.driver names for libibverbs.

# The release of the distribution's libibverbs. Override with --define 'rdma_core VERSION'.
%{!?rdma_core:%global rdma_core 56.1}
# The releases that such a build serves, as in libibverbs/CMakeLists.txt.
%global newest %{lua: print(rpm.expand("%{rdma_core}"):match("%d+"))}
%global too_new %{lua: print(math.floor(rpm.expand("%{newest}") + 1))}
%if %{newest} > 45 && %{newest} <= 56
%global oldest 45
%else
%global oldest %{newest}
%endif

%global private_libdir %{_libdir}/libmana
%global driver_file %{_sysconfdir}/libibverbs.d/mana.driver
%global our_driver %{private_libdir}/libibverbs/libmana

# Not "libmana": libibverbs obsoletes that name.
Name:           libmana1
Version:        1.100.0
Release:        1%{?dist}
Summary:        Verbs provider for the Microsoft Azure Network Adapter
License:        GPL-2.0-only OR Linux-OpenIB
Source0:        libmana-%{version}.tar.gz
Source1:        rdma-core-%{rdma_core}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.20
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pandoc
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libnl-3.0)
BuildRequires:  pkgconfig(libnl-route-3.0)
BuildRequires:  pkgconfig(libpcap)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  python3

# The private ABI can change in any release, even under the same symbol version.
Requires:       libibverbs%{?_isa} >= %{oldest}
Conflicts:      libibverbs%{?_isa} >= %{too_new}
Requires(post): libibverbs%{?_isa}
Requires(post): sed
Requires(postun): sed

%description
Lets RDMA programs and DPDK use the network adapter of Azure virtual machines
(MANA) from user space. While this package is installed, it takes the place of
the MANA provider in libibverbs. Removing it brings that one back.

%package devel
Summary:        Development files for libmana
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       rdma-core-devel%{?_isa}

%description devel
The header, pkg-config file and manual pages of manadv. To use them in place of
rdma-core-devel's, add %{private_libdir}/pkgconfig to PKG_CONFIG_PATH.

%package -n mana-inspect
Summary:        Queue inspector for programs on the Microsoft Azure Network Adapter
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description -n mana-inspect
Shows the queue pairs and completion queues of a running program that uses
libmana, and says why a connection is stuck. It does not stop the program.

%package -n mana-selftest
Summary:        Self-test for the Microsoft Azure Network Adapter and its provider
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description -n mana-selftest
Runs a verbs conformance suite and probes of the adapter's behaviour, and prints
a report fit for a bug tracker.

%package -n manasim
Summary:        Software model of the Microsoft Azure Network Adapter for QEMU

%description -n manasim
Serves MANA PCI devices, joined by an Ethernet switch, to QEMU over vfio-user.

%prep
%setup -q -n libmana-%{version}

# Plain cmake calls, as the macros for it differ between distributions.
%build
%{?set_build_flags}
cmake -B build -DCMAKE_BUILD_TYPE=Release -DMANA_RDMA_CORE=%{SOURCE1} \
    -DMANA_INSPECT=ON -DMANA_MAN_PAGES=ON -DMANA_SIM=ON -DMANA_TESTS=OFF \
    -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{private_libdir} \
    -DCMAKE_INSTALL_INCLUDEDIR=%{_includedir}/libmana
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
install -d %{buildroot}%{_sysconfdir}/ld.so.conf.d
echo %{private_libdir} > %{buildroot}%{_sysconfdir}/ld.so.conf.d/libmana-%{_arch}.conf
# rdma-core-devel has pages of these names: ours are in sections 3mana and 7mana.
for page in %{buildroot}%{_mandir}/man[37]/manadv*; do
    mv "$page" "${page}mana"
done

# mana.driver is a configuration file that upgrades of libibverbs keep.
%post
/sbin/ldconfig
if [ -f %{driver_file} ]; then
    sed -i 's|^driver mana$|driver %{our_driver}|' %{driver_file}
fi

%postun
/sbin/ldconfig
if [ "$1" -eq 0 ] && [ -f %{driver_file} ]; then
    sed -i 's|^driver %{our_driver}$|driver mana|' %{driver_file}
fi

%files
%license COPYING.md COPYING.GPL2 COPYING.OpenIB
%config %{_sysconfdir}/ld.so.conf.d/libmana-%{_arch}.conf
%dir %{private_libdir}
%dir %{private_libdir}/libibverbs
%{private_libdir}/libmana.so.1*
%{private_libdir}/libibverbs/libmana-rdmav*.so
%{_datadir}/libmana

%files devel
%dir %{_includedir}/libmana
%dir %{_includedir}/libmana/infiniband
%dir %{private_libdir}/pkgconfig
%{_includedir}/libmana/infiniband/manadv.h
%{private_libdir}/libmana.so
%{private_libdir}/pkgconfig/libmana.pc
%{_mandir}/man3/manadv_*.3mana*
%{_mandir}/man7/manadv.7mana*

%files -n mana-inspect
%{_bindir}/mana-inspect
%{_mandir}/man1/mana-inspect.1*

%files -n mana-selftest
%{_bindir}/mana-selftest
%{_mandir}/man1/mana-selftest.1*

%files -n manasim
%license COPYING.md COPYING.GPL2 COPYING.OpenIB
%{_bindir}/manasim
%{_mandir}/man1/manasim.1*

%changelog
* Fri Dec 25 2026 The libmana contributors <libmana@example.org> - 1.100.0-1
- First release.
