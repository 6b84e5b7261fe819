"""Runs tirc's commands in a worker process, and starts another when that one ends."""

import os
import re
import signal
import subprocess
from dataclasses import dataclass


class Fault(Exception):
    """Something that tirc must not do, with the command and the program that show it."""

    def __init__(self, kind, answer):
        super().__init__(kind)
        self.kind, self.answer = kind, answer


@dataclass
class Answer:
    words: list
    program: str
    status: int
    output: str
    errors: str
    changed: set  # the passes that changed the program


class Worker:
    def __init__(self, build, folder):
        self.command, self.folder = build / "fuzz-worker", folder
        self.file, self.log = folder / "program.tir", folder / "errors.log"
        self.process = None
        libraries = [str(build / "cuda-simulator"), os.environ.get("LD_LIBRARY_PATH")]
        self.environment = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, libraries))}
        self.environment.pop("CUDA_VISIBLE_DEVICES", None)

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self.environment,
                bufsize=0,
            )

    def stop(self):
        """Gives its status."""
        if not self.process:
            return 0
        process, self.process = self.process, None
        process.communicate()
        return process.returncode

    def exchange(self, words):
        if not self.process:
            self.start()
        os.truncate(self.log, 0)
        self.process.stdin.write("\t".join(words).encode() + b"\n")
        output = b""
        while not (b"\0" in output and output.endswith(b"\n")):
            more = self.process.stdout.read(1 << 16)
            if not more:
                return output.decode(), self.stop()
            output += more
        output, status = output.decode().split("\0")
        return output, int(status)

    def ask(self, *words, program=""):
        """FILE stands for the program. A crash, a hang or an internal error is a Fault."""
        self.file.write_text(program)
        output, status = self.exchange([word.replace("FILE", str(self.file)) for word in words])
        errors = self.log.read_text(errors="replace").replace(str(self.file), "FILE")
        changed = set(re.findall(r"^changed: (.*)", output, re.M))
        output = re.sub(r"^changed: .*\n", "", output, flags=re.M)
        answer = Answer(list(words), program, status, output, errors, changed)
        if -status in (signal.SIGPROF, signal.SIGALRM):
            raise Fault("hang", answer)
        if status not in (0, 1) or "internal error" in errors:
            raise Fault("crash", answer)
        return answer
