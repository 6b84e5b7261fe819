"""What all generators share."""

from dataclasses import dataclass, field

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "bf16", "f32", "f64"]


@dataclass
class Program:
    """Its entry is its last function, @main."""

    text: str
    arguments: list = field(default_factory=list)  # NAME=VALUE; `tirc check` draws the others
    pipelines: list = field(default_factory=list)  # lists of passes that it gives much to do
    cases: int = 3


class Drawer:
    """A subclass has `draw`, which gives a Program. All chance comes from `random`."""

    def __init__(self, random):
        self.random = random
        self.count = 0

    def pick(self, *choices):
        return choices[int(self.random.random() * len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *makers):
        return self.pick(*makers)()

    def shuffled(self, items):
        return self.random.sample(items, len(items))

    def fresh(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"
