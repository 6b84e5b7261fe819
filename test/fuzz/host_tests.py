"""A property that needs no second engine: the host's tests of a kernel's checks fail just when a
work-item would have."""

import re

from worker import Fault

RANGES = {"a": (-2, 4), "b": (-2, 6), "n": (0, 24), "p": (0, 4), "q": (0, 5)}


def draw_checked_kernel(chance):
    """A kernel whose one subscript, and whose way to it, are linear in its ids and loops."""
    pick = chance.choice
    names = ["i", "j"]

    def term():
        x = pick(names)
        plain = [x, x, f"-{x}", f"2 * {x}", f"a * {x}", "a", "b", str(chance.randrange(-3, 9))]
        return pick(
            [*plain, *plain, f"{x} / 2", f"{x} % 3", f"min({x}, b)", f"floordiv({x} - 2, 3)"]
        )

    def linear():
        return " + ".join(term() for _ in range(pick([1, 2, 2, 3])))

    def condition():
        simple = f"{linear()} {pick(['<', '<=', '>', '==', '!='])} {term()}"
        return pick([simple, simple, f"{simple} {pick(['&&', '||'])} {term()} < {term()}"])

    first = pick(["global_id(0)", "group_id(0) * 2 + local_id(0)"])
    lines = [f"let i = {first};", "let j = global_id(1);"]
    depth = 0
    for _ in range(chance.randrange(3)):
        kind = pick(["for", "if", "return"] if depth == 0 else ["for", "if"])
        if kind == "return":
            lines.append(f"if {condition()} {{ return; }}")
            continue
        depth += 1
        if kind == "if":
            lines.append(f"if {condition()} {{")
        else:
            lines.append(f"for k{depth} in {term()}..{linear()} step {pick([1, 1, 3])} {{")
            names.append(f"k{depth}")
    hazards = [f'checked({linear()}, n, "X");'] * 3 + [f'assert {condition()}, "no";']
    lines.append(pick([*hazards, f'checked(abs(7 / ({linear()})), 8, "X");']))
    lines += ["}"] * depth
    sizes = "a: index, b: index, n: index"
    grid = f"global(2 * p, q) local(2, 1) offset({pick([0, 0, 1])}, {pick([0, 'b'])})"
    return (
        f"kernel @k({sizes}) {{\n" + "\n".join(lines) + "\n}\n"
        f"func @f({sizes}, p: index, q: index) {{ launch @k(a, b, n) {grid}; }}\n"
    )


def first_error(answer):
    return re.sub(r".*error: |-?\d+", "", answer.errors.split("\n")[0])


def try_host_tests(chance, worker):
    """Gives words for what happened."""
    program = draw_checked_kernel(chance)
    moved = worker.ask("FILE", "--passes=host-checks", program=program)
    if moved.status:
        raise Fault("rejected", moved)
    found = {"warned" if "warning" in moved.errors else "tested"}
    for _ in range(6):
        values = [f"{name}={chance.randrange(*ends)}" for name, ends in RANGES.items()]
        wanted, got = (
            worker.ask("run", "FILE", "--on=ref", "--passes=", *values, program=text)
            for text in (program, moved.output)
        )
        # The kernel has lost its checks, so only the host can have failed.
        if wanted.status > got.status and "tested" in found:
            raise Fault("the host's tests miss this failure", wanted)
        if got.status and first_error(wanted) != first_error(got):
            raise Fault(f"the host's tests fail with '{first_error(got)}'", wanted)
        found |= {"caught"} if got.status else set()
    return found
