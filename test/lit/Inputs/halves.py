"""Splits SPIR-V modules with tirc, and checks the halves against their input. It reads modules
through spirv-dis, so it shares nothing with the splitter."""

import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from harness import tirc

HALVES = ("spmd", "esimd")
ESIMD = "VectorComputeFunctionINTEL"
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\S+|\n', re.S)
TARGETED = ("OpName", "OpMemberName", "OpDecorate", "OpMemberDecorate", "OpExecutionMode")

# The start of a module. Its users add their own lines to each section.
FRAME = """
OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability Int8
OpCapability GenericPointer
OpCapability SubgroupDispatch
OpCapability VectorComputeINTEL
{capabilities}
OpExtension "SPV_INTEL_vector_compute"
{imports}
OpMemoryModel Physical64 OpenCL
{annotations}
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%long = OpTypeInt 64 0
%float = OpTypeFloat 32
%ptr = OpTypePointer CrossWorkgroup %int
%proc = OpTypeFunction %void
%zero = OpConstant %int 0
%one = OpConstant %int 1
%true = OpConstantTrue %bool
{values}
{functions}
"""


def module(annotations, functions, values="", capabilities="OpCapability Linkage", imports=""):
    """Assembly text, in which ';' parts lines."""
    return FRAME.format(**locals()).replace(";", "\n")


def function(name, body="", kind="%void None %proc", parameters="", end="OpReturn"):
    start = f"%{name} = OpFunction {kind}; {parameters}; %{name}_entry = OpLabel"
    return f"{start}; {body}; {end}; OpFunctionEnd;"


def calls(caller, *callees):
    return ";".join(f"%{caller}_to_{name} = OpFunctionCall %void %{name}" for name in callees)


def assemble(text, version="1.4"):
    """The module's bytes, and the name that the text gave each number."""
    numbers = {}
    text = re.sub(r"%\w+", lambda name: numbers.setdefault(name[0], f"%{len(numbers) + 1}"), text)
    command = ["spirv-as", "--preserve-numeric-ids", "--target-env", f"spv{version}", "-o", "-"]
    done = subprocess.run(command, input=text.encode("latin-1"), capture_output=True)
    assert done.returncode == 0, f"{done.stderr}\n{text}"
    return done.stdout, {number: name for name, number in numbers.items()}


def ids_in(words):
    return [word for word in words if word[0] == "%"]


def opcode(line):
    return line[2] if line[0][0] == "%" else line[0]


class Module:
    def __init__(self, path, names):
        self.path = path
        listing = subprocess.check_output(["spirv-dis", "--raw-id", "--no-header", path])
        self.lines = [[]]
        for token in TOKEN.findall(listing.decode("utf-8", "replace").strip()):
            if token == "\n":
                self.lines.append([])
            else:
                self.lines[-1].append(names.get(token, token))
        self.text = "".join(" ".join(line) + "\n" for line in self.lines)
        self.defined = {line[0]: line for line in self.lines if line[0][0] == "%"}
        self.functions, current = {}, []
        for line in self.lines:
            if opcode(line) == "OpFunction":
                current = self.functions[line[0]] = []
            current.append(line)
            current = [] if line == ["OpFunctionEnd"] else current
        self.bodies = {
            name for name, lines in self.functions.items() if "OpLabel" in map(opcode, lines)
        }
        self.notes = defaultdict(set)  # each id's names, decorations and modes, groups resolved
        for line in self.lines:
            if line[0].startswith(TARGETED):
                self.notes[line[1]].add(" ".join([line[0], *line[2:]]))
        for line in self.having("OpGroupDecorate"):
            for target in line[2:]:
                self.notes[target] |= self.notes[line[1]]
        for line in self.having("OpGroupMemberDecorate"):
            for target, member in zip(line[2::2], line[3::2], strict=True):
                self.notes[target] |= {f"{member} {note}" for note in self.notes[line[1]]}

    def having(self, op):
        return [line for line in self.lines if opcode(line) == op]

    def is_esimd(self, name):
        return bool({f"OpDecorate {ESIMD}", "OpDecorate StackCallINTEL"} & self.notes[name])

    def linkage(self, name):
        """The name and the kind of an id's linkage."""
        pattern = re.compile(r'OpDecorate LinkageAttributes "(.*)" (\w+)', re.S)
        found = [match for note in self.notes[name] if (match := pattern.fullmatch(note))]
        assert len(found) <= 1
        return (re.sub(r"\\(.)", r"\1", found[0][1]), found[0][2]) if found else (None, None)

    def links(self, among, *kinds):
        return [self.linkage(name)[0] for name in among if self.linkage(name)[1] in kinds]

    def complaint(self):
        """The validator's first error, less its numbers."""
        done = subprocess.run(["spirv-val", self.path], capture_output=True)
        assert done.returncode in (0, 1)
        return (
            re.sub(rb"\d+|\[%.*?\]", b"", done.stderr.split(b"\n")[0]) if done.returncode else b""
        )


def check_whole(half):
    results = [line[0] for line in half.lines if line[0][0] == "%"]
    assert len(results) == len(half.defined), "an id is defined twice"
    dangling = {word for line in half.lines for word in ids_in(line)} - set(half.defined)
    assert not dangling, f"dangling: {dangling}"
    has_body = [name in half.bodies for name in half.functions]
    assert any(has_body) and has_body == sorted(has_body), "a declaration follows a definition"
    for name in half.functions:
        assert (half.linkage(name)[1] == "Import") == (name not in half.bodies), name


def check_faithful(source, half, kind):
    """The half's code is the input's, and so is what it says of each id that it has."""
    for name in half.bodies:
        assert half.functions[name] == source.functions[name], name
        assert half.is_esimd(name) == (kind == "esimd"), name
    entries = [line for line in source.having("OpEntryPoint") if source.is_esimd(line[2])]
    if kind == "spmd":
        entries = [line for line in source.having("OpEntryPoint") if line not in entries]
    wanted = [line[:4] + [name for name in line[4:] if name in half.defined] for line in entries]
    assert half.having("OpEntryPoint") == wanted
    for name in half.defined:
        for note in source.notes[name] ^ half.notes[name]:
            is_foreign_mode = "Mode" in note and name not in [line[2] for line in entries]
            is_esimd_mark = re.search("VectorCompute|StackCall|FuncParamIOKind", note)
            assert "Linkage" in note or is_foreign_mode or is_esimd_mark, f"{name}: {note}"
            assert not (is_esimd_mark and kind == "esimd" and note in source.notes[name]), note
    # The validator stops at its first error, which may have hidden a vector that it finds too wide.
    complaint = half.complaint()
    is_inherited = b"number of components" in complaint and source.complaint()
    assert not complaint or is_inherited or complaint == source.complaint(), complaint


def check_links(source, halves, manifest):
    exported = Counter(
        name for half in halves.values() for name in half.links(half.defined, "Export")
    )
    assert set(exported.values()) <= {1}, exported
    for kind, half in halves.items():
        assert manifest[kind] == {
            "exports": half.links(half.functions, "Export", "LinkOnceODR"),
            "imports": manifest[kind]["imports"],
        }
        assert sorted(manifest[kind]["imports"]) == sorted(half.links(half.functions, "Import"))
        for name in half.defined:
            symbol, linkage = half.linkage(name)
            if linkage == "Import" and source.linkage(name)[1] != "Import":
                other = halves["esimd" if kind == "spmd" else "spmd"]
                assert other.linkage(name) == (symbol, "Export"), name
    assert manifest["kind"] == ("both" if len(halves) == 2 else next(iter(halves)))
    entries = [
        (line[3], kind, int(size[0].split()[-1]) if size else None)
        for kind, half in halves.items()
        for line in half.having("OpEntryPoint")
        for size in [[note for note in half.notes[line[2]] if " SubgroupSize " in note]]
    ]
    listed = [(f'"{e["name"]}"', e["kind"], e["subgroup_size"]) for e in manifest["entry_points"]]
    assert Counter(listed) == Counter(entries), listed


class Split:
    """The checked result of splitting assembly text or bytes. A half that is missing is None."""

    def __init__(self, given, version="1.4"):
        data, names = assemble(given, version) if isinstance(given, str) else (given, {})
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name) / "k.spv"
        path.write_bytes(data)
        tirc("--split-esimd", path, "-o", path)
        self.source = Module(path, names)
        self.manifest = json.loads(path.with_suffix(".json").read_bytes().decode())
        paths = {kind: path.with_suffix(f".{kind}.spv") for kind in HALVES}
        self.halves = {kind: Module(at, names) for kind, at in paths.items() if at.exists()}
        self.spmd, self.esimd = map(self.halves.get, HALVES)
        try:
            for kind, half in self.halves.items():
                check_whole(half)
                check_faithful(self.source, half, kind)
            check_links(self.source, self.halves, self.manifest)
        except AssertionError:
            print(self.source.text, *(half.text for half in self.halves.values()), sep="\n")
            raise

    def where(self, name):
        """The halves that have an id, with a * where it is imported."""
        return " ".join(
            kind + "*" * (half.linkage(name)[1] == "Import")
            for kind, half in self.halves.items()
            if name in half.defined
        )

    def expect(self, **places):
        found = {name: self.where(f"%{name}") for name in places}
        assert found == places, found
        return self


def refusal(given):
    """The message for a module that cannot be split, which must leave no file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "k.spv"
        path.write_bytes(assemble(given)[0] if isinstance(given, str) else given)
        message = tirc("--split-esimd", path, "-o", path, status=1)
        assert list(Path(folder).iterdir()) == [path]
        return message


def build_with_ocloc(path):
    """Gives the symbols that the binary defines, and those that it leaves undefined."""
    command = ["env", "IGC_VCSaveStackCallLinkage=1", "ocloc", "compile", "-spirv_input", "-device"]
    command += ["dg2", "--format", "zebin", "-output_no_suffix", "-file", path.name]
    subprocess.run([*command, "-output", "built"], cwd=path.parent, check=True)
    table = subprocess.check_output(["readelf", "-sW", path.with_name("built")], text=True)
    rows = [
        row for line in table.splitlines() if len(row := line.split()) == 8 and row[0] != "Num:"
    ]
    undefined = {row[7] for row in rows if row[6] == "UND"}
    return {row[7] for row in rows} - undefined, undefined
