# RUN: %python %s
"""Diagnostics, byte for byte; line ends and the byte-order mark; and the limits."""

import os
import pty
import subprocess


def tirc(source, *flags):
    result = subprocess.run(["tirc", *flags], input=source, capture_output=True)
    assert result.returncode in (0, 1), result
    assert bool(result.returncode) == (b"error" in result.stderr), result
    return (result.stderr if result.returncode else result.stdout).decode()


WRONG = "func @f(X: f32[n], scale: f32) {\n\tX[0] = scale;\n  /* é */ let y = scael;\n}\n".encode()
SHOWN = """\
<stdin>:2:2: error: 'X' is read-only; declare it 'out' or 'inout' to write to it
    2 | \tX[0] = scale;
      | \t^~~~
<stdin>:1:9: note: 'X' is declared here
    1 | func @f(X: f32[n], scale: f32) {
      |         ^
<stdin>:3:20: error: unknown name 'scael'; did you mean 'scale'?
    3 |   /* é */ let y = scael;
      |                   ^~~~~
"""
RIGHT = b'// one\nfunc @f(n: index) { /* two\n */ assert n > 0, "a\\r\\n";\n}\n'
for mark in b"", b"\xef\xbb\xbf":
    for end in b"\n", b"\r\n", b"\r":
        assert tirc(mark + WRONG.replace(b"\n", end)) == SHOWN, (mark, end)
        assert tirc(mark + RIGHT.replace(b"\n", end)) == tirc(RIGHT), (mark, end)
assert "UTF-16" in tirc(RIGHT.decode().encode("utf-16"))
assert "let ? = 1" in tirc(b"func @f() { let \x1b = 1; }")
assert max(map(len, tirc(b"func @f() {" + b" " * 9999 + b"$ }").splitlines())) < 300


def on_terminal(*flags):
    reader, writer = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm"}
    subprocess.run(["tirc", *flags], input=WRONG, stderr=writer, env=environment)
    return os.read(reader, 4096).decode()


RED = "\033[1;31merror: "
assert RED in on_terminal() and RED in tirc(WRONG, "--color=always")
assert "\033" not in on_terminal("--color=never")

flood = tirc(b"func @f() {" + b"let = 1;\n" * 100 + b"}")
assert flood.count("error:") == 20 and "too many errors" in flood


def returning(value):
    return f"func @f(n: index) -> index {{ return {value}; }}"


def names(count, suffix):
    return ", ".join(f"x{i}{suffix}" for i in range(count))


DEEP = "nests more than 500 levels"
# A program of some size, a size that fits, one that does not, and what is said of that.
LIMITS = [
    (lambda k: returning("(" * k + "n" + ")" * k), 490, 100000, DEEP),
    (lambda k: returning("~" * k + "n"), 490, 100000, DEEP),
    (lambda k: returning("n" + " + n" * k), 490, 100000, DEEP),
    (lambda k: returning("n > 0 ? 1 : " * k + "n"), 490, 100000, DEEP),
    (lambda k: returning(f"sum({names(20, ' in 0..n')}: " * k + "n" + ")" * k), 2, 26, DEEP),
    (lambda k: "func @f(c: bool) {" + "if c {" * k + "}" * k + "}", 490, 100000, DEEP),
    (lambda k: "func @f(c: bool) {" + "if c {} else " * k + "{} }", 490, 100000, DEEP),
    (lambda k: "func @f() {" + f"for {names(20, ' in 0..1')} {{" * k + "}" * k + "}", 24, 26, DEEP),
    (lambda k: f"func @f({names(k, ': i8')}) {{}}", 256, 257, "at most 256 parameters"),
    (lambda k: f"func @f(X: f32[{names(k, '')}]) {{}}", 16, 17, "at most 16 dimensions"),
    (lambda k: f"func @f(x: u8x{k}) {{}}", 256, 512, "a power of two up to 256"),
    (lambda k: "func @f() {}".ljust(k), 1 << 20, (64 << 20) + 1, "64 MiB"),
]
for number, (program, fits, too_large, message) in enumerate(LIMITS):
    assert tirc(program(fits).encode()).startswith("func @f"), number
    assert message in tirc(program(too_large).encode()), number
