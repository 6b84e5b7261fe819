# RUN: rm -rf %t && mkdir -p %t/lib && cd %t && %python %s
"""Included files: where they are found, and that each message names the right one."""

from pathlib import Path

from harness import ENGINES, tirc


def write(**files):
    for name, text in files.items():
        Path(name.replace("_", "/") + ".tir").write_text(text)


write(
    lib_sizes="const N = 4;",
    lib_get='include "sizes.tir";\n\nfunc @get(X: i32[N], at: index) -> i32 { return X[at]; }\n',
    lib_any="func @length(X: i32[N]) -> index { return N; }",
    main="""include "lib/sizes.tir";
func @main(at: index, by: i32) -> i32 {
  alloc X: i32[N];
  for i in 0..N { X[i] = i32(10 * i + @length(X[1..])); }
  return @get(X, at) / by;
}
include "lib/get.tir";
include "lib/../lib/get.tir";
include "lib/any.tir";
""",
)
tirc("main.tir", "-o", "main.svm")
for program in [["main.svm"], *(["main.tir", f"--on={engine}"] for engine in ENGINES)]:
    assert tirc("run", *program, "at=2", "by=1").split()[-1] == "23"
    assert "lib/get.tir:3:49: error" in tirc("run", *program, "at=4", "by=1", status=1)
    assert "main.tir:5:22: error" in tirc("run", *program, "at=0", "by=0", status=1)


def refused(text, *messages):
    write(main=text)
    found = tirc("main.tir", status=1)
    assert all(message in found for message in messages), found


write(lib_bad="\nfunc @f() { let a = b; }", lib_back='include "../main.tir";', lib_odd="func (")
write(lib_binary="\0\0")
refused('\n\n\ninclude "lib/bad.tir";', "lib/bad.tir:2:21: error: unknown", "2 | func @f()")
refused('include "lib/odd.tir";', "lib/odd.tir:1:6: error: expected")
refused('include "lib/back.tir";', "lib/back.tir:1:9: error", "cycle")
refused('include "main.tir";', "cycle")
refused('\ninclude "none.tir";', "main.tir:2:9: error: cannot include 'none.tir': No such file")
refused('include "lib";', "not a regular file")
refused('include "lib/binary.tir";', "binary")
refused("include lib;", "expected a file's name in quotes")
refused('include "lib/get.tir"; const N = 5;', "main.tir:1:30: error", "lib/sizes.tir:1:7: note")
refused('include "lib/get.tir"; func @get() {}', "already defined", "lib/get.tir:3:6: note")
