# RUN: %python %s 40
"""Random call graphs, recursion included, go where the rules say. Usage: random_graphs.py COUNT"""

import random
import sys

from halves import ESIMD, Split, calls, function, module


def closure(roots, edges, stop):
    reached, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += [] if name in stop else edges[name]
    return reached


def try_seed(seed):
    draw = random.Random(seed)

    def some(names, chance):
        return [name for name in names if draw.random() < chance]

    names = [f"f{i}" for i in range(draw.randint(1, 14))]
    entries = some(names, 0.25) or names[:1]
    inner = [name for name in names if name not in entries]
    declared = some(inner, 0.15)
    defined = [name for name in names if name not in declared]
    esimd = some(names, draw.choice([0.1, 0.4, 0.8]))
    exported = some([name for name in inner if name in defined], 0.2)
    edges = {name: some(inner, 0.2) if name in defined else [] for name in names}

    grouped = some(esimd, 0.5)
    notes = [f'OpEntryPoint Kernel %{name} "{name}"' for name in entries]
    notes += [f"OpExecutionMode %{name} SubgroupSize {8 << draw.randrange(3)}" for name in entries]
    notes += [f'OpName %{name} "{draw.choice(names)}"' for name in some(names, 0.6)]
    notes += [f'OpDecorate %{name} LinkageAttributes "{name}" Import' for name in declared]
    notes += [f'OpDecorate %{name} LinkageAttributes "{name}" Export' for name in exported]
    notes += [f"OpDecorate %{name} {ESIMD}" for name in esimd if name not in grouped]
    notes += [f"OpDecorate %{name} StackCallINTEL" for name in some(esimd, 0.7) if name in inner]
    notes += [f"OpDecorate %{name}_sum NoSignedWrap" for name in some(defined, 0.5)]
    notes += [f"OpDecorate %group {ESIMD}; %group = OpDecorationGroup"]
    notes += ["OpGroupDecorate %group " + " ".join(f"%{name}" for name in grouped)]
    values = [f"%{name}_k = OpConstant %int {i + 2}" for i, name in enumerate(defined)]
    functions = [f"%{name} = OpFunction %void None %proc; OpFunctionEnd;" for name in declared]
    functions += [
        function(name, f"%{name}_sum = OpIAdd %int %{name}_k %one;" + calls(name, *edges[name]))
        for name in defined
    ]
    split = Split(module(";".join(notes), "".join(functions), ";".join(values)))
    assert not split.source.complaint()

    owned = set(esimd) - set(declared)
    in_esimd = closure(owned, edges, ())
    in_spmd = closure(set(entries) - owned, edges, owned)
    in_spmd |= closure(set(exported) - in_esimd, edges, owned)
    for name in names:
        places = ["spmd" + "*" * (name in owned or name in declared)] * (name in in_spmd)
        places += ["esimd" + "*" * (name in declared)] * (name in in_esimd)
        split.expect(**{name: " ".join(places)})
        split.expect(**{f"{name}_k": " ".join(place for place in places if "*" not in place)})


for seed in range(int(sys.argv[1])):
    print("seed", seed)
    try_seed(seed)
