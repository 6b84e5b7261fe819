"""All that is done with one seed: draws a program and options, and compares engines with the
reference. `tirc check` does the comparing, so its command shows a fault again."""

import random
import re
from dataclasses import dataclass

from generators import GENERATORS
from generators.drawer import Drawer
from host_tests import try_host_tests
from scripts import Script, with_script
from worker import Fault


@dataclass(frozen=True)
class Engine:
    """It takes the seeds that leave `turn` when divided by `period`, and one set of `options`."""

    period: int
    turn: int
    options: tuple
    has_device: bool = False


CPUS = ["x86-64", "x86-64-v3", "x86-64-v3", "x86-64-v4"]
DEVICES = [f"--device=opencl --mcpu=opencl-{chip}" for chip in ["gpu", "gpu", "cpu"]]
DEVICES += ["--device=cuda"] * 2

# Every seed runs on the VM, after the host's passes or, where that is the engine, a GPU's.
ENGINES = {
    "vm": Engine(1, 0, ("--on=vm",)),
    "gpu-on-vm": Engine(5, 1, tuple(DEVICES), has_device=True),
    "cpu-on-ref": Engine(10, 2, tuple(f"--on=ref --mcpu={cpu}" for cpu in CPUS)),
    "gpu-on-ref": Engine(25, 3, tuple(f"--on=ref {device}" for device in DEVICES), has_device=True),
    "avx2": Engine(18, 0, ("--on=cpu --mcpu=x86-64-v3 --threads=2",)),
    "host": Engine(18, 9, ("--on=cpu --threads=2", "--on=cpu --threads=2 --unchecked")),
    "opencl": Engine(
        400, 7, ("--on=opencl --mcpu=opencl-gpu", "--on=opencl --mcpu=opencl-cpu"), has_device=True
    ),
    "cuda": Engine(50, 4, ("--on=cuda",), has_device=True),
}

# Those of the host, which leave a program that means the same wherever they stand.
PASSES = [
    "sequence",
    "schedule",
    "fuse-loops",
    "autoschedule",
    "offload",
    "fuse",
    "remap",
    "check-subscripts",
    "inline",
    "lower-launches",
    "simplify",
    "simplify",
    "bounds",
    "bounds",
    "cse",
    "hoist",
    "dce",
    "contract",
    "parallel",
    "unroll",
    "devectorize",
    "transpose-lanes",
    "flatten",
    "predicate",
    "widen-halves",
    "expand-math",
    "expand-division",
    "expand-atomics",
    "legalize",
]

SCRIPT_ODDS = {"Nests": 0.4, "Pipelines": 0.3, "Layers": 0.15, "Loops": 0.02}

REQUEST = r"\b(vectorize|parallel|unroll) (?=for)"
REFUSED_REQUEST = r"^FILE:(\d+):\d+: error: cannot (?:vectorize|run the loop|unroll|bind)"
UNFIT_FOR_DEVICE = r"error: .*(on a device|on the device|for a device|on a GPU|invoke_simd)"


class Trial(Drawer):
    """`facts` gathers what the report counts, as pairs of a heading and a word."""

    def __init__(self, seed, worker, signatures, needs_script=False):
        super().__init__(random.Random(seed))
        self.seed, self.worker, self.signatures = seed, worker, signatures
        self.needs_script = needs_script
        shares = [
            share * (SCRIPT_ODDS.get(generator.__name__, 0) if needs_script else 1)
            for generator, share in GENERATORS.items()
        ]
        generator = self.random.choices(list(GENERATORS), shares)[0]
        self.family = generator.__name__
        self.program = generator(self.random).draw()
        self.text, self.steps = self.program.text, None
        self.facts = {("drawn", self.family)}

    def source(self):
        return self.text if self.steps is None else with_script(self.text, self.steps)

    def vectorize(self):
        tail = self.pick("auto", "auto", "mask", "mask", "scalar", "none,align=2")
        bits, interleave = self.pick(64, 128, 256, 512), self.pick(1, 1, 2, 4)
        return f"vectorize{{tail={tail},bits={bits},interleave={interleave}}}"

    def passes(self):
        """The usual order under some tail, what suits the program, or any order at all."""
        usual = f"check-subscripts,inline,simplify,bounds,{self.vectorize()},simplify,bounds"
        order = self.random.sample([*PASSES, *[self.vectorize()] * 8], self.random.randrange(2, 12))
        suited = self.pick(*self.program.pipelines or [usual])
        return self.pick(
            f"{usual},predicate,simplify,cse,hoist,dce",
            suited,
            f"{suited},{','.join(order)}",
            *[",".join(order)] * 2,
        )

    def options(self, engine):
        words = self.pick(*engine.options).split()
        words.append(self.pick("--fp=contract", "--fp=contract", "--fp=strict", "--fp=fast"))
        if not engine.has_device and self.chance(0.3):
            words.append(f"--vector-bits={self.pick(64, 128, 256)}")
        if not engine.has_device and self.chance(0.4):
            return [*words, f"--passes={'schedule,' * (self.steps is not None)}{self.passes()}"]
        if self.chance(0.1):
            words.append(f"--disable-pass={self.pick('simplify', 'bounds', 'inline', 'dce')}")
        return [*words, self.pick("-O0", "-O1", "-O2", "-O2", "-O2", "-O2", "-O3")]

    def withdraw_request(self, errors):
        """Drops what a compile error refuses. Returns whether there was any."""
        lines = self.text.splitlines(keepends=True)
        for number in map(int, re.findall(REFUSED_REQUEST, errors, re.M)):
            if number <= len(lines):
                lines[number - 1] = re.sub(REQUEST, "", lines[number - 1])
        if "".join(lines) != self.text:
            self.text = "".join(lines)
            return True
        # A later pass may refuse a step, and so may the same pass after other passes.
        if self.steps and re.search(r"^FILE:\d+:\d+: error: ", errors, re.M):
            self.steps.pop()
            return True
        return False

    def ask(self, *words):
        """Runs the command on the program, less the requests that it refuses."""
        while True:
            answer = self.worker.ask(*words, program=self.source())
            if not answer.status or "tirc: error" in answer.errors:
                return answer
            if not self.withdraw_request(answer.errors):
                return answer

    def compile(self, *words):
        answer = self.ask("FILE", *words)
        if answer.status:
            raise Fault("rejected", answer)
        return answer

    def check_words(self):
        return [f"--cases={self.program.cases}", f"--seed={self.seed}", *self.program.arguments]

    def check_gpu_code_on_vm(self, options):
        """What the GPU's passes print is a program, which the VM can run. Its requests were
        proved before it was rewritten, and may be too hard to prove again."""
        printed = self.ask("FILE", *options)
        if printed.status:
            return printed
        mode = next(word for word in options if word.startswith("--fp="))
        bytecode = self.worker.folder / "gpu.svm"
        words = "FILE", "--entry=main", mode, "-O1", "-o", str(bytecode)
        if (built := self.worker.ask(*words, program=re.sub(REQUEST, "", printed.output))).status:
            return built
        answer = self.ask(
            "check", str(bytecode), "--source=FILE", "--allow-raw", mode, *self.check_words()
        )
        answer.words = ["check", "FILE", "--on=ref", *options, *self.check_words()]
        answer.changed = printed.changed
        if "warning" in printed.errors and "it returns, but the reference fails" in answer.errors:
            answer.errors = "tirc: error: @main was not checked: a device skips that check"
        return answer

    def compare(self, name):
        engine = ENGINES[name]
        self.random = random.Random(f"{self.seed} {name}")
        options = self.options(engine)
        if name == "gpu-on-vm":
            answer = self.check_gpu_code_on_vm(options)
        else:
            answer = self.ask("check", "FILE", *options, *self.check_words())
        self.facts |= {("tried", name)} | {("changed by", word) for word in answer.changed}
        if not answer.status:
            self.facts |= {("compared", name), ("compared", "any")}
        elif re.search(UNFIT_FOR_DEVICE, answer.errors):
            self.facts.add(("unfit for a device", name))
        elif "cannot bind" in answer.errors and options[-1].startswith("--passes"):
            pass  # an earlier pass has rewritten the loop
        elif "tirc: error" not in answer.errors:
            raise Fault("rejected", answer)
        elif not re.search("was not checked|tail=none needs", answer.errors):
            raise Fault("differs", answer)

    def check_round_trips(self):
        """What each pass leaves must read back as it was printed."""
        options = [word for word in self.options(ENGINES["vm"]) if not word.startswith("--on=")]
        compiled = self.ask("FILE", *options, "--print-after-all", "--emit=svm-asm")
        log = compiled.errors
        if compiled.status and not re.search(UNFIT_FOR_DEVICE, log):
            raise Fault("rejected", compiled)
        stages = dict.fromkeys(re.split(r"^// IR after \S+\n", log.split("\nFILE:")[0], flags=re.M))
        text = "// -----\n".join(stage.rstrip("\n") + "\n" for stage in stages if stage)
        answer = self.worker.ask("FILE", "--split-input-file", "--passes=", program=text)
        if answer.output != text:
            raise Fault("prints otherwise", answer)
        self.facts.add(("properties", "round trips"))

    def check_printed_schedule(self, options):
        """Given back, the optimizer's script must give the same code. Returns its steps."""
        options = [*options, self.pick("--emit=svm-asm", "--emit=tir", "--emit=tir")]
        chosen = self.compile(*options, "--print-schedule")
        given = self.worker.ask("FILE", *options, program=self.text + chosen.errors)
        if given.status or given.output != chosen.output:
            raise Fault("the printed schedule gives other code", given)
        steps = [line.strip() for line in chosen.errors.splitlines() if line.startswith("  ")]
        self.facts |= {("properties", "printed schedules")} if steps else set()
        return steps

    def schedule(self):
        options = ["--mcpu=x86-64-v3", f"--vector-bits={self.pick(64, 128, 256)}"]
        script = Script(self.random, self.worker, self.text, options)
        if self.family != "Loops" and self.chance(0.4):
            chosen = self.check_printed_schedule([*options, self.pick("-O2", "-O3")])
            if len(chosen) > 1:
                script.follow(chosen)
        script.grow(self.signatures, self.pick(0, 4) if script.steps else self.pick(6, 12, 24))
        self.steps = script.steps
        self.facts |= {("steps refused in", "a script")} if script.refused else set()

    def run(self, engines):
        if self.chance(0.02):
            self.check_round_trips()
        if self.chance(0.02):
            self.facts |= {
                ("host tests", word) for word in try_host_tests(self.random, self.worker)
            }
        if self.chance(SCRIPT_ODDS.get(self.family, 0)) or self.needs_script:
            self.schedule()
        for name in engines:
            self.compare(name)
        self.facts |= {("steps", re.search(r"(\w+)\(", step)[1]) for step in self.steps or ()}
