# TVM generates operators, and tirc must compute from their text what TVM's own build does.
# With the argument `all`, every operator is tried in every form; that takes minutes.
# UNSUPPORTED: sanitized
# RUN: rm -rf %t && mkdir %t && env PYTHONPATH=%S/Inputs %python %s %t
import subprocess
import sys
from pathlib import Path

import numpy as np
import tvm
from operators import OPERATORS
from tvm import s_tir, te, tirx
from tvm.s_tir import dlight

SIZES = {"n": 5, "m": 18}
LOWERING = (
    "LowerInitBlock PlanAndUpdateBufferAllocationLocation ConvertBlocksToOpaque "
    "CompactBufferAllocation LowerMatchBuffer LowerOpaqueBlock FlattenBuffer VectorizeLoop "
    "StorageRewrite"
)
GPU = {"kind": "cuda", "arch": "sm_80", "max_threads_per_block": 1024}
HOST = {"kind": "llvm", "opt-level": 0}


def placeholders(tensor):
    if isinstance(tensor.op, te.PlaceholderOp):
        return [tensor]
    found = [leaf for source in tensor.op.input_tensors for leaf in placeholders(source)]
    return list(dict.fromkeys(found))


def generate(name, n, m):
    result = OPERATORS[name](n, m)
    return tvm.IRModule({"main": te.create_prim_func([*placeholders(result), result])})


def tiled(module, lanes=4):
    """Splits that leave a remainder, all the loop kinds, and a cache stage."""
    schedule = s_tir.Schedule(module)
    if module["main"].body.block.name_hint != "root":
        return module
    for block in schedule.get_child_blocks(schedule.get_sblock("root")):
        loops = schedule.get_loops(block)
        kinds = [axis.iter_type for axis in schedule.get(block).iter_vars]
        spatial = kinds.count(tirx.IterVar.DataPar)
        if spatial == 0:
            continue
        cached = spatial < len(loops) and len(schedule.get(block).writes) == 1
        copy = schedule.cache_write(block, 0, "local") if cached else None
        outer, inner = schedule.split(loops[spatial - 1], [None, lanes])
        if spatial < len(loops):
            steps, step = schedule.split(loops[-1], [None, 2])
            schedule.reorder(*loops[spatial:-1], steps, step, inner)
            schedule.unroll(step)
        if copy is not None:
            schedule.reverse_compute_at(copy, outer)
        schedule.vectorize(inner)
        schedule.parallel(schedule.get_loops(block)[0])
    return schedule.mod


def lowered(module):
    for name in LOWERING.split():
        module = (getattr(s_tir.transform, name, None) or getattr(tirx.transform, name))()(module)
    return module


def for_gpu(module):
    rules = dlight.gpu.Matmul(), dlight.gpu.GeneralReduction(), dlight.gpu.Fallback()
    with tvm.target.Target(GPU):
        return dlight.ApplyDefaultSchedule(*rules)(module)


def dynamic(name, dtype):
    return generate(name, te.var("n", dtype), te.var("m", dtype))


FORMS = {
    "static": lambda name: generate(name, **SIZES),
    "dynamic": lambda name: dynamic(name, "int64"),
    "dynamic32": lambda name: dynamic(name, "int32"),
    "tiled": lambda name: tiled(dynamic(name, "int64")),
    "lowered": lambda name: lowered(tiled(generate(name, **SIZES))),
    "lowered_by_3": lambda name: lowered(tiled(generate(name, **SIZES), 3)),
    "flat": lambda name: lowered(dynamic(name, "int64")),
    "gpu": lambda name: for_gpu(generate(name, **SIZES)),
}
IN_EVERY_FORM = ["matmul", "softmax", "argmax", "pad"]
# TVM cannot schedule the first, and the second has a `let` of three lanes.
LEFT_OUT = [("group_norm", "gpu"), ("argmin", "lowered_by_3")]


def random_array(rng, param):
    shape, dtype = [int(extent) for extent in param.shape], str(param.dtype)
    if dtype.startswith("float"):
        return rng.uniform(-2, 2, shape).astype(dtype)
    return (
        rng.integers(0, 9, shape) > 1 if dtype == "bool" else rng.integers(-99, 99, shape)
    ).astype(dtype)


def compare(folder, module, arrays):
    """Says what is wrong, if anything is. The last array is the result."""
    source = folder / "kernel.py"
    source.write_text(module.script())
    signature = subprocess.run(["tirc", source, "--passes="], capture_output=True, text=True)
    if signature.returncode != 0:
        return signature.stderr
    header = signature.stdout.split("func @main(")[1].split("{")[0]
    names = [before.split()[-1] for before in header.split(":")[:-1]]
    arguments = []
    for name, array in zip(names[:-1], arrays[:-1], strict=True):
        np.save(folder / f"{name}.npy", array)
        arguments.append(f"{name}={folder / name}.npy")
    run = subprocess.run(
        ["tirc", "run", source, *arguments, f"--save={folder}"], capture_output=True, text=True
    )
    if run.returncode != 0:
        return run.stderr
    ours, theirs = np.load(folder / f"{names[-1]}.npy"), arrays[-1]
    bound = {"float16": 1e-3, "float32": 2e-5, "float64": 1e-13}.get(theirs.dtype.name, 0)
    if ours.dtype != theirs.dtype or ours.shape != theirs.shape:
        return f"the result is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
    return (
        "" if np.allclose(ours, theirs, bound, bound) else f"the results differ:\n{ours}\n{theirs}"
    )


def main():
    folder, tries_all = Path(sys.argv[1]), "all" in sys.argv[2:]
    functions = {name: generate(name, **SIZES)["main"] for name in OPERATORS}
    named = {
        f"op_{name}": f.with_attr("global_symbol", f"op_{name}") for name, f in functions.items()
    }
    library = tvm.compile(tvm.IRModule(named), HOST).jit()
    rng = np.random.default_rng(1)
    tried = failed = 0
    for position, (name, function) in enumerate(functions.items()):
        tensors = [tvm.runtime.tensor(random_array(rng, param)) for param in function.params]
        library[f"op_{name}"](*tensors)
        arrays = [tensor.numpy() for tensor in tensors]
        forms = (
            FORMS if tries_all or name in IN_EVERY_FORM else [list(FORMS)[position % len(FORMS)]]
        )
        for form in forms:
            if (name, form) in LEFT_OUT:
                continue
            place = folder / f"{name}-{form}"
            place.mkdir()
            fault = compare(place, FORMS[form](name), arrays)
            tried += 1
            failed += bool(fault)
            if fault:
                print(f"{place}/kernel.py: {fault}", flush=True)
    print(f"{len(functions)} operators: {tried - failed} of {tried} programs agree")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
