# RUN: %python %s
"""A variable that both halves use is copied, linked or refused, by who may write to it."""

import json
import subprocess

from halves import ESIMD, Split, assemble, calls, function, module, refusal

VALUES = """%generic = OpTypePointer Generic %int; %slot = OpTypePointer Function %ptr
%cell = OpTypePointer CrossWorkgroup %ptr; %floats = OpTypePointer CrossWorkgroup %float
%takes = OpTypeFunction %void %ptr; %gives = OpTypeFunction %ptr; %peeks = OpTypeFunction %int %long
%code = OpTypePointer Function %proc; %invokes = OpTypeFunction %void %code %ptr
%four = OpConstant %long 4; %half = OpConstant %float 0.5; %box = OpTypeStruct %ptr
%v = OpVariable %ptr CrossWorkgroup %one; %w = OpVariable %ptr CrossWorkgroup
%holder = OpVariable %cell CrossWorkgroup %v; %cast = OpSpecConstantOp %generic PtrCastToGeneric %v
"""
NOTES = f"""OpEntryPoint Kernel %s "s"; OpEntryPoint Kernel %e "e"; OpName %v "counter"
OpDecorate %e {ESIMD}; OpDecorate %opaque LinkageAttributes "opaque" Import
OpDecorate %viewer LinkageAttributes "viewer" Import; OpDecorate %seen FuncParamAttr NoWrite
OpDecorate %peek LinkageAttributes "llvm.genx.svm.block.ld.i32" Import
OpDecorate %invoke LinkageAttributes "_Z33__regcall3____builtin_invoke_simd" Import;"""
HELPERS = (
    """%opaque = OpFunction %void None %takes; %o = OpFunctionParameter %ptr; OpFunctionEnd
    %viewer = OpFunction %void None %takes; %seen = OpFunctionParameter %ptr; OpFunctionEnd
    %peek = OpFunction %int None %peeks; %at = OpFunctionParameter %long; OpFunctionEnd
    %invoke = OpFunction %void None %invokes; %i0 = OpFunctionParameter %code
    %i1 = OpFunctionParameter %ptr; OpFunctionEnd;"""
    + function("set", "OpStore %p %one", "%void None %takes", "%p = OpFunctionParameter %ptr")
    + function("get", "%got = OpLoad %int %q", "%void None %takes", "%q = OpFunctionParameter %ptr")
    + function("find", "", "%ptr None %gives", end="OpReturnValue %v")
    + function("bump", "OpStore %v %one")
)
WRITE = "OpStore %v %zero"
READ = "%read = OpLoad %int %v"

WRITES = [
    "%x = OpPtrAccessChain %ptr %v %one; %y = OpPtrCastToGeneric %generic %x; OpStore %y %one",
    "%x = OpConvertPtrToU %long %v; %y = OpIAdd %long %four %x;"
    "%z = OpConvertUToPtr %ptr %y; OpStore %z %one",
    "OpBranch %next; %next = OpLabel; %x = OpPhi %ptr %v %e_entry %y %next; OpStore %x %one;"
    "%y = OpCopyObject %ptr %x; OpBranchConditional %true %next %last; %last = OpLabel",
    "%x = OpSelect %ptr %true %w %v; OpStore %x %one",
    "%x = OpCompositeConstruct %box %v; %y = OpCompositeExtract %ptr %x 0; OpStore %y %one",
    "OpStore %cast %one",
    "OpCopyMemory %v %w",
    "OpCopyMemorySized %v %w %four",
    "%x = OpAtomicIAdd %int %v %one %zero %one",
    "OpAtomicStore %v %one %zero %one",
    "%x = OpExtInst %float %std frexp %half %v",
    "%x = OpVariable %slot Function; OpStore %x %v; %y = OpLoad %ptr %x; OpStore %y %one",
    "%x = OpLoad %ptr %holder; OpStore %x %one",
    "%x = OpFunctionCall %void %set %v",
    "%x = OpFunctionCall %void %opaque %v",
    "%x = OpFunctionCall %ptr %find; OpStore %x %one",
    calls("e", "bump"),
]
READS = [
    "%x = OpLoad %int %v; %y = OpPtrAccessChain %ptr %w %x; OpStore %y %x",
    "OpCopyMemory %w %v",
    "%x = OpAtomicLoad %int %v %one %zero",
    "%x = OpFunctionCall %void %get %v; %y = OpFunctionCall %void %get %w; OpStore %w %one",
    "%x = OpFunctionCall %void %viewer %v",
    "%x = OpConvertPtrToU %long %v; %y = OpFunctionCall %int %peek %x",
    "%x = OpVariable %slot Function %v; %y = OpVariable %slot Function %w;"
    "%z = OpLoad %ptr %y; OpStore %z %one",
    READ + "; %x = OpFunctionCall %void %set %w",
]


def program(spmd, esimd, notes="", functions="", values=VALUES):
    functions = HELPERS + functions + function("s", spmd) + function("e", esimd)
    return module(NOTES + notes, functions, values, imports='%std = OpExtInstImport "OpenCL.std"')


def split_of(*parts, **more):
    """Before version 1.4, an entry point need not list its variables."""
    return Split(program(*parts, **more), "1.2")


for body in WRITES:
    assert 'variable "counter" is written by both' in refusal(program(WRITE, body)), body
for body in READS:
    split = split_of("%written = OpFunctionCall %void %set %v", body).expect(v="spmd esimd*")
    assert split.manifest["shared_variables"] == [{"name": "counter", "defined_in": "spmd"}]
    assert len(split.esimd.defined["%v"]) < len(split.spmd.defined["%v"]), "an initializer"

OTHER_READ = "%also = OpLoad %int %v"
split_of(READ, WRITE).expect(v="spmd* esimd")
split_of(READ, OTHER_READ).expect(v="spmd esimd")
EXPORT = 'OpDecorate %v LinkageAttributes "v" Export;'
split_of(READ, OTHER_READ, EXPORT).expect(v="spmd esimd*")
split_of(READ, OTHER_READ, EXPORT + "OpDecorate %v Constant").expect(v="spmd esimd")
IMPORT = 'OpDecorate %w LinkageAttributes "w" Import'
split_of("OpStore %w %one", "OpStore %w %one", IMPORT).expect(w="spmd* esimd*")

# What a callee does with the address that invoke_simd gives it counts for the ESIMD half.
INVOKE = "%x = OpFunctionCall %void %invoke %callee %v;"
STACK = f"OpDecorate %callee {ESIMD}; OpDecorate %callee StackCallINTEL"
CALLEE = function("callee", "OpStore %c %one", "%void None %takes", "%c = OpFunctionParameter %ptr")
split_of(INVOKE, READ, STACK, CALLEE).expect(v="spmd* esimd")
split_of(INVOKE + WRITE, "", STACK, CALLEE).expect(v="spmd")
assert "written by both" in refusal(program(INVOKE + WRITE, READ, STACK, CALLEE))

# Two kernels never share local memory, but a kernel and its callee do.
LOCAL = VALUES + "%local = OpTypePointer Workgroup %int; %l = OpVariable %local Workgroup"
split_of("OpStore %l %one", "%x = OpLoad %int %l", values=LOCAL).expect(l="spmd esimd")
reader = function("callee", "%x = OpLoad %int %l")
text = program("OpStore %l %one;" + calls("s", "callee"), "", STACK, reader, LOCAL)
assert "only global memory can be linked" in refusal(text)

# A manifest only describes the module, so it warns instead.
split.source.path.write_bytes(assemble(program(WRITE, WRITE))[0])
done = subprocess.run(
    ["tirc", "--emit=manifest", split.source.path], capture_output=True, check=True
)
assert b"warning: " in done.stderr and json.loads(done.stdout)["kind"] == "both"
