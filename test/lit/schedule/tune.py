# RUN: %python %s %t
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
source, script = folder / "rows.tir", folder / "rows.schedule"
source.write_text("""
func @idle(Y: out i32[n]) { for i in 0..n { Y[i] = 1; } }
func @rows(X: i32[m, n], Y: out i32[m]) {
  for i in 0..m { Y[i] = sum(k in 0..n: X[i, k]); }
}
schedule @idle { split(i, 7); }
schedule @rows { split(k, 8); }
""")
TUNE = ["tirc", "tune", source, "m=20", "n=100", "--on=vm"]


def run(*words, status=0):
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def is_whole(text):
    script.write_text(text)
    return run("tirc", source, f"--schedule={script}", "--print-schedule").stdout == text


# Whichever script wins, it is checked, and other functions keep theirs.
result = run(*TUNE, "--trials=3", "--budget=1000")
assert "@rows agrees on vm" in result.stderr and "\r" not in result.stderr, result.stderr
counts = [int(word.strip(";")) for word in result.stderr.split()[:8] if word[0].isdigit()]
assert sum(counts) == 4 and counts[0] > 1, result.stderr
assert "split(i, 7);" in result.stdout and is_whole(result.stdout), result.stdout

# Nothing is written after an error.
script.write_text("old")
assert "cannot write" in run(*TUNE, "-o", folder / "no" / "such", status=1).stderr
assert "is the input file" in run(*TUNE, "-o", source, status=2).stderr
assert "n=" in run("tirc", "tune", source, "m=3", status=2).stderr
failing = folder / "failing.tir"
failing.write_text("func @f(Y: out i32[n]) { for i in 0..n { Y[i + 1] = 1; } }")
result = run("tirc", "tune", failing, "n=5", "--on=vm", "-o", script, status=1)
assert "failing.tir:1:" in result.stderr and "no script was written" in result.stderr
# It passes at the tuned size alone, so `check` has nothing to compare.
failing.write_text('func @f(Y: out i32[n]) { assert n == 777, "no"; for i in 0..n { Y[i] = 1; } }')
result = run("tirc", "tune", failing, "n=777", "--on=vm", "--trials=1", "-o", script, status=1)
assert "did not pass its checks" in result.stderr and script.read_text() == "old", result.stderr

# On a terminal there is a bar, and Ctrl-C ends only the search.
ours, theirs = pty.openpty()
tuner = subprocess.Popen([*TUNE, "--budget=1000", "-o", script], stderr=theirs)
os.close(theirs)
shown = b""
while b" timed, " not in shown:
    shown += os.read(ours, 4096)
tuner.send_signal(signal.SIGINT)
assert tuner.wait() == 0 and b"\r[" in shown, shown
assert is_whole(script.read_text())
