#!/bin/sh
# Installs what building, testing and benchmarking need on Debian, and skips what is there.
set -eu
cd "$(dirname "$0")/.."

packages="build-essential pkg-config llvm-19-dev llvm-19-tools clang-19 clang-format-19
    clang-tidy-19 libisl-dev libdlpack-dev libffi-dev zlib1g-dev check lua5.4 python3-venv time
    libclang-rt-19-dev
    spirv-tools spirv-headers ocl-icd-opencl-dev intel-opencl-icd libigc-tools cmake git groff-base"

missing=""
for package in $packages; do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
if [ -n "$missing" ]; then
    sudo=""
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

if ! cmp -s requirements.txt .venv/requirements.txt; then
    /usr/bin/python3 -m venv .venv
    .venv/bin/pip install --quiet -r requirements.txt
    cp requirements.txt .venv/requirements.txt
fi
