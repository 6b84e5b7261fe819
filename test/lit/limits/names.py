# Names and strings from the input stay text in all that is written or run.
# UNSUPPORTED: coverage
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s '%cc'
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

CC = shlex.split(sys.argv[1])
# If a line break gets through, what follows it stops any compiler or assembler.
TEXT = b"-a \"b' */ $(c) `d` %s %n \xff\xc0 \x1b \\\n#error\n.error\r.error ??/ ??"
STRING = b'"' + b"".join(b"\\x%02x" % byte for byte in TEXT) + b'"'
FILE = TEXT.replace(b"/", b"_") + b".tir"
SOURCE = b"""
func @class(int: i32, errno: i32[NULL], EOF: out i32[NULL], bool: f32) {
  assert int > 0, STRING;
  for template in 0..NULL with(note = STRING) { EOF[template] = errno[template] + int; }
}
func @main(result: i32, error: i32) -> i32 { return result - error; }
func @memcpy() { call_packed(void, STRING, STRING); }
func @tirc_call_main() {}
kernel @entry(void: out i32[ret]) { void[global_id(0)] = 1; }
func @__attribute__(reg: out i32[x]) { launch @entry(reg) global(x); }
""".replace(b"STRING", STRING)
Path(os.fsdecode(FILE)).write_bytes(SOURCE)


def run(*words, status=0, source=None, **variables):
    done = subprocess.run(words, input=source, capture_output=True, env=os.environ | variables)
    assert done.returncode == status, (words, done.stderr.decode(errors="replace"))
    return done.stderr if status else done.stdout


def emit(*options, **variables):
    return run("tirc", *options, "--", FILE, **variables)


def plain(listing):
    """It must be UTF-8, with no control character, and no line that the input started."""
    lines = listing.decode().split("\n")
    assert not [line for line in lines if line.startswith(("#error", ".error"))], listing
    assert all(line.replace("\t", "").isprintable() for line in lines), listing
    return listing


printed = plain(emit("--passes="))
assert run("tirc", "--passes=", source=printed) == printed
plain(emit("--emit=svm-asm"))
plain(emit("--emit=spirv-asm"))
plain(emit("--emit=ptx", "-g"))
run("llvm-as", "-o", "k.bc", source=plain(emit("--emit=llvm", "-g")))
run("llvm-mc", "-filetype=obj", "-o", "k.o", source=plain(emit("--emit=asm", "-g")))
assert "entry" in str(json.loads(plain(emit("--emit=manifest"))))

for engine in ("ref", "vm", "cpu"):
    words = ["run", f"--on={engine}", "--entry=class", "--", FILE, "int=0", "NULL=1"]
    assert TEXT in run("tirc", *words, status=1), engine

# TVMScript can give any string as a name.
SCRIPT = b"""@T.prim_func
def f(a: T.handle):
    T.func_attr({"global_symbol": STRING})
    A = T.match_buffer(a, (4,), "int32")
    with T.block(STRING):
        A[0] = 1
""".replace(b"STRING", STRING)
for options in ("--passes=", "--emit=header", "--emit=asm"):
    plain(run("tirc", options, source=SCRIPT))
run("tirc", source=run("tirc", "--passes=", source=SCRIPT))

Path("k.h").write_bytes(plain(emit("--emit=header")))
Path("main.c").write_text("""#include <errno.h>
#include <stdio.h>
#include "k.h"
int main(void) { int32_t r = 0; tir_main(7, 4, &r, NULL); printf("%d", r); }
""")
for language, standard in (("c", "c11"), ("c++", "c++11")):
    run("clang", "-x", language, f"-std={standard}", "-pedantic-errors", "-fsyntax-only", "main.c")

# The linker gets a library, a folder for its own files and an output, all with such names.
folder = os.fsdecode(FILE.removesuffix(b".tir")) + ",@"
os.mkdir(folder)
run(*CC, "-shared", "-xc", "/dev/null", "-o", f"./{folder}/-l.so")
emit(f"--link={folder}/-l.so", "-g", "-o", f"{folder}/-k.so", TMPDIR=folder, CC=sys.argv[1])
assert sorted(os.listdir(folder)) == ["-k.so", "-l.so"]
os.rename(f"{folder}/-k.so", "k.so")
run(*CC, "main.c", "./k.so", "-o", "main")
assert run("./main") == b"3"
