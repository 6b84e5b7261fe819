# RUN: %python %s
"""What a module may hold around its functions. Split checks that each half is whole and valid."""

from halves import ESIMD, Split, assemble, calls, function, module, refusal
from harness import tirc

ENTRIES = 'OpEntryPoint Kernel %s "s"; OpEntryPoint Kernel %e "e";'
MARK = f"OpDecorate %e {ESIMD};"
BOTH = "spmd esimd"


def valid(text, version="1.4"):
    split = Split(text, version)
    assert not split.source.complaint(), split.source.complaint()
    return split


# Groups, operands that are ids, forward pointers, initializers, and constants that the host sets.
split = valid(
    module(
        """OpEntryPoint Kernel %s "s" %list %theirs %idle; OpEntryPoint Kernel %s "again" %list
        OpEntryPoint Kernel %e "e" %theirs
        OpExecutionMode %s SubgroupSize 32; OpExecutionModeId %s LocalSizeId %size %one %one
        OpExecutionMode %e SubgroupSize 1
        OpMemberName %node 0 "next"; OpDecorate %size SpecId 1; OpDecorate %unread SpecId 2
        OpDecorateId %theirs AlignmentId %eight
        OpDecorate %marks VectorComputeFunctionINTEL; %marks = OpDecorationGroup
        OpGroupDecorate %marks %e %lonely
        OpDecorate %fickle Volatile; %fickle = OpDecorationGroup
        OpGroupMemberDecorate %fickle %node 1 %pair 0
        OpDecorate %aligned Alignment 8; %aligned = OpDecorationGroup
        OpGroupDecorate %aligned %list %dead""",
        function("s", "%a = OpLoad %node %list")
        + function("e", "%b = OpLoad %pair %theirs")
        + function("lonely"),
        """%size = OpSpecConstant %int 8; %unread = OpSpecConstant %int 3
        %eight = OpConstant %int 8; %twice = OpSpecConstantOp %int IAdd %size %size
        OpTypeForwardPointer %link CrossWorkgroup
        %node = OpTypeStruct %link %int; %link = OpTypePointer CrossWorkgroup %node
        %pair = OpTypeStruct %int %int; %pairs = OpTypePointer CrossWorkgroup %pair
        %first = OpSpecConstantComposite %pair %twice %one
        %theirs = OpVariable %pairs CrossWorkgroup %first
        %list = OpVariable %link CrossWorkgroup
        %idle = OpVariable %ptr CrossWorkgroup; %dead = OpVariable %ptr CrossWorkgroup""",
        capabilities="",
    )
)
split.expect(size=BOTH, twice="esimd", unread="spmd", eight="esimd", theirs="esimd", idle="spmd")
split.expect(marks="esimd", lonely="esimd", fickle=BOTH, aligned="spmd", node="spmd", dead="")
assert "OpTypeForwardPointer" in split.spmd.text and "Linkage" not in split.spmd.text

# Names to link by: none, clashing ones, one from a group, and bytes that are not UTF-8.
callees = ["bare", "twin1", "twin2", "as_entry", "as_import", "grouped", "once", "odd"]
odd = 'a\\"\\\\\t\x01\xff\xc3\xa9\xed\xa0\x80\xe2'
split = valid(
    module(
        f"""OpEntryPoint Kernel %s "s"; OpName %twin1 "twin"; OpName %twin2 "twin"
        OpName %as_entry "s"; OpName %as_import "outside"; OpName %odd "{odd}"
        OpDecorate %outside LinkageAttributes "outside" Import
        OpDecorate %once LinkageAttributes "once" LinkOnceODR
        OpDecorate %helper LinkageAttributes "helper" Export
        OpDecorate %inlinable LinkageAttributes "inlinable" LinkOnceODR
        OpDecorate %library LinkageAttributes "library" Export
        OpDecorate %named LinkageAttributes "by_group" Export; %named = OpDecorationGroup
        OpGroupDecorate %named %grouped
        OpDecorate %marks {ESIMD}; OpDecorate %marks StackCallINTEL; %marks = OpDecorationGroup
        OpGroupDecorate %marks {" ".join(f"%{name}" for name in callees)}""",
        "%outside = OpFunction %void None %proc; OpFunctionEnd;"
        + function("s", calls("s", "outside", "helper", *callees))
        + "".join(function(name, calls(name, "helper")) for name in callees)
        + function("helper", calls("helper", "inlinable"))
        + "".join(map(function, ["inlinable", "library", "dead"])),
        capabilities="OpCapability Linkage",
        imports='OpExtension "SPV_KHR_linkonce_odr"',
    )
)
split.expect(**dict.fromkeys(callees, "spmd* esimd"), helper=BOTH, library="spmd", dead="")
names = split.manifest["esimd"]["exports"]
assert {"twin", "by_group", "once", "inlinable"} < set(names) and len(set(names)) == 9, names
assert not {"s", "outside", "helper"} & set(names)
assert names[-2].startswith('a"\\\t\x01\ufffd\xe9\ufffd'), names

# Linkage is added where it is missing. A capability goes only where it is used.
split = valid(
    module(
        f'OpEntryPoint Kernel %s "s"; OpDecorate %f {ESIMD}; OpDecorate %f StackCallINTEL',
        function("s", calls("s", "f")) + function("f", "%x = OpUndef %double"),
        "%double = OpTypeFloat 64",
        capabilities="OpCapability Float64",
    )
)
assert all("OpCapability Linkage" in half.text for half in split.halves.values())
assert "Float64" not in split.spmd.text and "SPV_INTEL" not in split.spmd.text

# Outside shaders, the Private storage class needs VectorComputeINTEL.
valid(
    module(
        ENTRIES + MARK,
        function("s", "%x = OpUndef %private") + function("e"),
        "%private = OpTypePointer Private %int",
    )
)

# A table of function pointers, a callee's wide vector, and a constant in several instructions.
split = Split(
    module(
        ENTRIES + MARK + f"OpDecorate %far {ESIMD}; OpDecorate %far StackCallINTEL",
        function("s", "%t = OpLoad %row %table")
        + function("e")
        + function("near")
        + function("far", "", "%void None %takes", "%x = OpFunctionParameter %wide"),
        """%wide = OpTypeVector %float 32; %takes = OpTypeFunction %void %wide
        %code = OpTypePointer CodeSectionINTEL %proc; %wide_code = OpTypePointer Function %takes
        %row = OpTypeStruct %code; OpTypeStructContinuedINTEL %wide_code
        %to_near = OpConstantFunctionPointerINTEL %code %near
        %to_far = OpConstantFunctionPointerINTEL %wide_code %far
        %both = OpConstantComposite %row %to_near; OpConstantCompositeContinuedINTEL %to_far
        %rows = OpTypePointer CrossWorkgroup %row
        %table = OpVariable %rows CrossWorkgroup %both""",
        "OpCapability FunctionPointersINTEL; OpCapability LongConstantCompositeINTEL",
        'OpExtension "SPV_INTEL_function_pointers";OpExtension "SPV_INTEL_long_constant_composite"',
    )
).expect(near="spmd", far="spmd* esimd", table="spmd", x=BOTH)
assert split.spmd.text.count("ContinuedINTEL") == 2 and "Continued" not in split.esimd.text
assert "OpCapability VectorComputeINTEL" in split.spmd.text
assert "FunctionPointers" not in split.esimd.text

# A line holds until the next one, wherever its instructions go.
split = valid(
    module(
        ENTRIES + '%sf = OpString "s.c"; %ef = OpString "e.c"; OpSource OpenCL_C 1 %sf;' + MARK,
        "OpLine %ef 9 0;"
        + function("e", "%b = OpIAdd %int %seven %one")
        + function("s", "OpLine %sf 3 0; %a = OpIAdd %int %six %five"),
        """OpLine %sf 1 0; %seven = OpConstant %int 7; %six = OpConstant %int 6
        OpNoLine; %five = OpConstant %int 5""",
    )
).expect(ef="esimd")
assert "OpLine %sf 1 0\n%six = OpConstant %int 6\nOpNoLine\n%five" in split.spmd.text
assert "%seven = OpConstant %int 7\nOpLine %ef 9 0\n%e = OpFunction" in split.esimd.text

# Debug information follows its subject. ESIMD code has %s inlined, and a class lists both.
DEBUG = "OpExtInst %void %debug Debug"
PLACE = "%source 1 1 %unit %name"
split = valid(
    module(
        'OpEntryPoint Kernel %s "s" %g; OpEntryPoint Kernel %e "e";'
        '%name = OpString "n"; %only = OpString "only";' + MARK,
        function("s", f"%in_s = {DEBUG}Scope %about_s; OpStore %g %one")
        + function("e", f"%in_e = {DEBUG}Scope %about_s %inlined"),
        f"""%g = OpVariable %ptr CrossWorkgroup; %source = {DEBUG}Source %name
        %unit = {DEBUG}CompilationUnit 65536 4 %source OpenCL_C
        %basic = {DEBUG}TypeBasic %only %one Signed; %sign = {DEBUG}TypeFunction None %void
        %class = {DEBUG}TypeComposite %name Class {PLACE} %one None %about_s %about_e
        %about_s = {DEBUG}Function %name %sign {PLACE} None 1 %s
        %about_e = {DEBUG}Function %name %sign {PLACE} None 1 %e
        %about_g = {DEBUG}GlobalVariable %name %basic {PLACE} %g None
        %block = {DEBUG}LexicalBlock %source 1 1 %about_e
        %gone = {DEBUG}LocalVariable %name %class %source 1 1 %block None
        %inlined = {DEBUG}InlinedAt 2 %about_e""",
        imports='%debug = OpExtInstImport "OpenCL.DebugInfo.100"',
    )
)
split.expect(about_s=BOTH, about_e="esimd", about_g="spmd", only="spmd", gone="esimd", s="spmd")
assert split.spmd.defined["%about_s"][-1] == "%s"
assert split.esimd.defined[split.esimd.defined["%about_s"][-1]][-1] == "DebugInfoNone"

# So do sets that have only numbers: DPC++'s debug information, and notes between functions.
DEBUG = "OpExtInst %void %debug"
split = valid(
    module(
        ENTRIES + '%name = OpString "n";' + MARK,
        function("s", f"%in_s = {DEBUG} 23 %about_s")
        + "%on_s = OpExtInst %void %notes 1 %s; %on_note = OpExtInst %void %notes 2 %on_s;"
        + function("e", f"%in_e = {DEBUG} 101 %about_e %e")
        + "%on_e = OpExtInst %void %notes 1 %e",
        f"""%source = {DEBUG} 35 %name; %more = {DEBUG} 102 %name; %other = {DEBUG} 35 %name
        %about_s = {DEBUG} 20 %name %source; %about_e = {DEBUG} 20 %name %other
        %entry = {DEBUG} 107 %about_e""",
        imports="""OpExtension "SPV_KHR_non_semantic_info"
        %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.200"
        %notes = OpExtInstImport "NonSemantic.Notes" """,
    )
)
split.expect(about_s="spmd", more="spmd", entry="esimd", on_s="spmd", on_note="spmd", on_e="esimd")

# What a validator would refuse: a late declaration, a name for nothing, and only dead code.
late = "%late = OpFunction %void None %proc; OpFunctionEnd"
notes = 'OpName %nothing "x"; OpDecorate %late LinkageAttributes "late" Import'
Split(module(notes, function("f", calls("f", "late")) + late)).expect(f="spmd", late="spmd*")

# Inline assembly as compilers write it, which is a word shorter than SPIRV-Tools expects.
text = module(
    ENTRIES + MARK,
    function("s") + function("e", "%r = OpAsmCallINTEL %void %asm"),
    '%target = OpString "spir64-unknown"; %asm = OpAsmINTEL %void %proc %target "nop" ""',
)
data = assemble(text)[0].replace(b"\x07\x00\x06\x00", b"\xe9\x15\x06\x00")
path = split.source.path
path.write_bytes(data)
tirc("--split-esimd", path, "-o", path)
assert b"\xe9\x15\x06\x00" in split.esimd.path.read_bytes()
assert b"spir64" not in split.spmd.path.read_bytes()

crossing = module(ENTRIES + MARK, function("s", calls("s", "e")) + function("e"))
assert "is an entry point, which cannot be exported" in refusal(crossing)

# A long module is parsed in slices. A literal in an OpSwitch is as wide as its selector.
for selector in ("%sum", "%big"):
    chain = ";".join(f"%n{i} = OpIAdd %int %one %one" for i in range(5000))
    switch = f"OpSwitch {selector} %out 3 %out; %out = OpLabel"
    text = module(
        ENTRIES + MARK,
        function("s", chain) + function("e", f"%sum = OpIAdd %long %big %big; {switch}"),
        "%big = OpConstant %long 5",
    )
    valid(text).expect(big="esimd", one="spmd", n4999="spmd")
