#!/bin/sh
# Packs what `make deb` has installed in STAGE/debian/tirc. Usage: make-deb.sh STAGE VERSION OUT
set -eu
umask 022
version=$2
out=$(realpath "$3")
cd "$1"
root=debian/tirc

binaries="$root/usr/bin/tirc $(find $root -type f -name '*.so*')"
strip --strip-unneeded $binaries
find $root -name '*.a' -exec strip --strip-debug --enable-deterministic-archives {} +
gzip -9n $root/usr/share/man/man1/tirc.1

mkdir $root/DEBIAN
touch debian/control # dpkg-shlibdeps wants one
libraries=$(dpkg-shlibdeps -O --warnings=0 $binaries)
echo 'activate-noawait ldconfig' > $root/DEBIAN/triggers
printf "%s 0 tirc (>= $version)\n" libtirc-runtime libtirc-compiler > $root/DEBIAN/shlibs
(cd $root && find usr -type f | sort | xargs md5sum > DEBIAN/md5sums)

# Beyond the libraries: `-o k.so` links with cc, and the headers and the archive need the rest.
cat > $root/DEBIAN/control <<END
Package: tirc
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The tirc maintainers} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, gcc, libc6-dev, libdlpack-dev, zlib1g-dev
Recommends: pkg-config
Suggests: ocl-icd-libopencl1, bash-completion
Section: devel
Priority: optional
Description: compiler for tensor kernels
 Compiles loops over arrays to native code, to portable bytecode, and to SPIR-V and PTX.
 Holds the command, the runtime and compiler libraries, and their headers.
END
dpkg-deb --root-owner-group -Zgzip --build $root "$out"
