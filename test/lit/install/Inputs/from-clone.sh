#!/bin/sh
# What a newcomer does: clone, install, build the examples, uninstall. It builds tirc anew.
set -eux
here=$(dirname "$(realpath "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

git clone -q "file://$(git -C "$here" rev-parse --show-toplevel)" "$work/clone"
make -s -C "$work/clone" install PREFIX="$work/prefix" CFLAGS=-O0
mv "$work/clone" "$work/moved"
mkdir "$work/use"
sh "$here/use-prefix.sh" "$work/prefix" "$work/use"
make -s -C "$work/moved" uninstall PREFIX="$work/prefix"
[ -z "$(find "$work/prefix" ! -type d)" ]
