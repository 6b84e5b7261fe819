# check_each.sh FILE [options]: runs `tirc check` on every function of the file.
set -e
for name in $(sed -n 's/^func @\([a-z_0-9]*\).*/\1/p' "$1" | grep . || echo none); do
    tirc check "$@" --entry="$name"
done
