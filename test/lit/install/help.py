"""The help, the manual page, the completion and the grammar keep up with what tirc takes."""
# RUN: %python %s %root %build

import json
import re
import subprocess
import sys
from pathlib import Path

root, build = map(Path, sys.argv[1:])


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr, done.stderr
    return done.stdout


def complete(line: str) -> list[str]:
    """What bash offers at the end of the line, whose words it also breaks at `=`."""
    script = """source "$0"; COMP_LINE=$1 COMP_POINT=${#1} COMP_CWORD=$3
                _tirc tirc "$2"; printf '%s\\n' "${COMPREPLY[@]}" """
    word = re.split("[ =]", line)[-1]
    completion = root / "packaging/completion.bash"
    return output("bash", "-c", script, completion, line, word, str(line.count(" "))).split()


def check_options() -> None:
    table = re.findall(r'X\(\w+, "([\w-]+)", ', (root / "cmd/options.c").read_text())
    options = {f"--{name}" for name in table}
    assert len(options) > 30
    page = output("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", build / "public/tirc.1")
    for text in output("tirc", "--help"), page, " ".join(complete("tirc --")):
        named = set(re.findall(r"--[a-z][a-z-]*", text))
        assert named == options, named ^ options


def check_completion() -> None:
    assert {"run", "bench", "check", "tune", "fmt"} <= set(complete("tirc "))
    assert complete("tirc k.tir --fp=") == ["contract", "fast", "strict"]
    assert complete("tirc k.tir --emit=sv") == ["svm", "svm-asm"]
    assert complete("tirc k.tir --passes=cse,vectori") == ["cse,vectorize"]
    assert complete("tirc k.tir -O") == ["-O0", "-O1", "-O2", "-O3"]
    assert complete("tirc run k.tir --threads=") == complete("tirc run k.tir --save=") == []


def check_grammar() -> None:
    rules = json.loads((root / "packaging/editor/tir.tmLanguage.json").read_text())["patterns"]

    def scope(text: str) -> str:
        for rule in rules:
            if re.match(rule.get("match") or rule["begin"], text):
                return str(rule["name"])
        return ""

    lexer = (root / "lib/frontend/lexer.c").read_text()
    reserved = re.findall(r'"(\w+)"', lexer.split("reserved[] = {")[1].split("}")[0])
    kinds = re.findall(r'X\(\w+, "(\w+)"', (root / "lib/scalar/kind.h").read_text())
    assert "while" in reserved and "bf16" in kinds
    assert [word for word in reserved + kinds + ["f32x8"] if not scope(word)] == []
    assert scope("out f32[n]").startswith("keyword") and not scope("out[i] = 1")
    assert scope("0..n").startswith("constant") and scope("// for").startswith("comment")


check_options()
check_completion()
check_grammar()
