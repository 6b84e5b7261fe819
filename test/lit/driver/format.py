"""tirc fmt: its layout, its files, and that it keeps the meaning of every .tir file there is."""
# RUN: %python %s %root %t

import re
import shutil
import subprocess
import sys
from pathlib import Path

root, work = map(Path, sys.argv[1:])

MESSY = """\ufeff

// A header.\t
extern pure func@cbrtf( x:f32 )->f32 ;
func @f(a:f32,X:f32[ n ]strides[ - 1 ],
 Y:inout f32[n])->f32
{


\tfor i in 0 .. n-1 step(2){let s=a<0?- a:a*-2;Y[i]-=s;   // why
  /* several
     lines */
if ! (s>0){break;}
if s>1{Y[i]=1;Y[0]=2;}
else{
// nothing

}}
return sum(i in 0..n:X[i])+
@cbrtf(/* x */a);}
schedule @f{o,i=split(i #1,4);unroll(update . j);}"""

TIDY = """// A header.
extern pure func @cbrtf(x: f32) -> f32;
func @f(a: f32, X: f32[n] strides [-1],
        Y: inout f32[n]) -> f32 {
  for i in 0..n - 1 step (2) {
    let s = a < 0 ? -a : a * -2;
    Y[i] -= s;   // why
    /* several
     lines */
    if !(s > 0) { break; }
    if s > 1 {
      Y[i] = 1;
      Y[0] = 2;
    } else {
      // nothing
    }
  }
  return sum(i in 0..n: X[i]) +
      @cbrtf(/* x */a);
}

schedule @f {
  o, i = split(i#1, 4);
  unroll(update.j);
}
"""

REFUSED = {
    "func @f() { g(]; }": "1:15: error: this ']' closes no '['",
    "func @f() {": "1:11: error: this '{' is never closed",
    "func @f() {} /* ": "1:14: error: this comment is never closed",
    "func @f() { a ! = b; }": "1:15: error: '!' cannot stand before",
    "import numpy\nprint(1)\n": "2:8: error: expected ';'",
    "(" * 1000: "1:501: error: brackets nest",
}


def tirc(*words: str | Path, text: str = "") -> tuple[int, str, str]:
    done = subprocess.run(["tirc", *words], input=text.encode(), capture_output=True)
    assert done.returncode in (0, 1), done
    return done.returncode, done.stdout.decode(), done.stderr.decode(errors="replace")


def check_layout() -> None:
    for line_end in "\n", "\r\n", "\r":
        assert tirc("fmt", text=MESSY.replace("\n", line_end)) == (0, TIDY, "")
    assert tirc("fmt", "/dev/stdin", text=MESSY) == tirc("fmt", "-", text=TIDY) == (0, TIDY, "")
    assert tirc("fmt", text=" \n") == (0, "", "")


def check_files() -> None:
    messy, tidy, bad = (work / f"{name}.tir" for name in ("messy", "tidy", "bad"))
    messy.write_text(MESSY)
    tidy.write_text(TIDY)
    untouched = tidy.stat().st_ino
    assert tirc("fmt", "--check", messy, tidy) == (1, f"{messy}\n", "")
    full_disk = subprocess.run(
        ["sh", "-c", 'ulimit -f 0; tirc fmt "$0"', messy], capture_output=True
    )
    assert full_disk.returncode == 1 and messy.read_text() == MESSY
    assert sorted(work.iterdir()) == [messy, tidy]
    for text, message in REFUSED.items():
        bad.write_text(text)
        status, _, errors = tirc("fmt", bad, messy, tidy)
        assert status == 1 and message in errors and bad.read_text() == text, errors
    assert messy.read_text() == TIDY and tidy.stat().st_ino == untouched


def meaning(file: Path) -> tuple[int, str, list[str]]:
    """The program as the compiler prints it, and its errors without their places."""
    status, program, errors = tirc(file, "--split-input-file", "--passes=")
    return status, program, [re.sub(r"\d+", "", e) for e in re.findall(": error: .*", errors)]


def check_repository() -> None:
    sources = [
        file for top in ("examples", "test", "bench") for file in (root / top).rglob("*.tir")
    ]
    copies = [work / file.relative_to(root) for file in sources]
    for source, copy in zip(sources, copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    before = [meaning(copy) for copy in copies]
    refusals = tirc("fmt", *copies)[2]
    assert tirc("fmt", "--check", *copies)[1:] == ("", refusals)
    changed = 0
    for source, copy, old in zip(sources, copies, before, strict=True):
        assert old[0] == 1 or f"{copy}:" not in refusals, refusals
        assert b"".join(source.read_bytes().split()) == b"".join(copy.read_bytes().split()), source
        if source.read_bytes() != copy.read_bytes():
            changed += 1
            assert meaning(copy) == old, source
    assert changed > 10


shutil.rmtree(work, ignore_errors=True)
work.mkdir()
check_layout()
check_files()
check_repository()
