"""Python frames, against what each real interpreter says of its own stack."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT, conda_prefix, trace

PROGRAM = Path(__file__).with_name("frames_program.py")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]


class Traced:
    def __init__(self, package, **env):
        self.run = trace(conda_prefix(package) / "bin/python", PROGRAM, env=env)
        self.printed = json.loads(self.run.stdout)
        self.records = self.run.records()
        self.codes = {code["id"]: code for code in self.of("code")}
        self.stacks = {stack["id"]: stack["frames"] for stack in self.of("stack")}
        self.stack_of_size = {alloc["size"]: alloc["stack"] for alloc in self.of("alloc")}

    def of(self, kind):
        return [record for record in self.records if record["e"] == kind]

    def cases(self, prefix=""):
        found = [one for one in self.printed["allocations"] if one["case"].startswith(prefix)]
        assert found
        return found

    def frames(self, allocation):
        return self.stacks[self.stack_of_size[allocation["size"]]]

    def python_frames(self, allocation):
        return [
            [self.codes[code]["file"], self.codes[code]["function"], int(line, 16)]
            for code, line in self.frames(allocation)
            if code in self.codes
        ]


@pytest.fixture(scope="module", params=VERSIONS)
def traced(request):
    traced = Traced(f"python={request.param}")
    facts = {fact["key"]: fact["value"] for fact in traced.of("fact")}
    assert facts["python_version"].startswith(request.param + ".")
    return traced


def test_every_frame_has_its_file_function_and_line(traced):
    assert traced.printed["reused"] > 0, "no code object took a freed one's address"
    for allocation in traced.cases():
        expected = [
            [file.replace("\udcff", "\ufffd"), *rest] for file, *rest in allocation["frames"]
        ]
        assert traced.python_frames(allocation) == expected, allocation["case"]


def test_forward_names_the_class_of_self(traced):
    for allocation in traced.cases("class "):
        codes = [
            traced.codes[code] for code, _ in traced.frames(allocation) if code in traced.codes
        ]
        assert codes[1]["function"] == "forward"
        assert "class " + codes[1].get("class", "") == allocation["case"]


def test_native_frames_lie_between_the_python_frames_that_they_join(traced):
    [allocation] = traced.cases("through C")
    names = [traced.codes.get(code, {}).get("function") for code, _ in traced.frames(allocation)]
    assert [name for name in names if name] == ["allocate", "through_c", "<module>"]
    assert names[0] is None, "ctypes is inside"
    assert names.index("<module>") > names.index("through_c") + 1, "sorted() is between"
    assert names[-1] is None, "main() is outside"


def test_source_that_is_compiled_again_adds_no_stacks(traced):
    stacks = [traced.stack_of_size[one["size"]] for one in traced.cases("compiled again")]
    # The interpreter's way to call exec() changes once, when it specialises the loop.
    assert len(stacks) == 20
    assert len(set(stacks)) <= 3


def test_teardown_is_marked_once_before_what_it_frees(traced):
    [teardown] = traced.of("teardown")
    [free] = traced.of("free")
    assert max(alloc["t"] for alloc in traced.of("alloc")) <= teardown["t"] <= free["t"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_collectors_flag_is_where_the_headers_have_it(version):
    # No frame shows this offset. A version that does not state it has the one before it.
    layouts = (ROOT / "shim/src/stack/python/layout.rs").read_text()
    end = layouts.index("};", layouts.index(f"const V{version.replace('.', '_')}:"))
    offset = re.findall(r"collecting: Offset\((\d+)", layouts[:end])[-1]
    source = f"""
        #include <Python.h>
        #include <stddef.h>
        #include <internal/pycore_interp.h>
        _Static_assert(offsetof(PyInterpreterState, gc.collecting) == {offset}, "the offset");
    """
    headers = conda_prefix(f"python={version}") / f"include/python{version}"
    command = ["cc", "-xc", "-", "-fsyntax-only", "-DPy_BUILD_CORE", f"-I{headers}"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_depth_limit_keeps_the_innermost_frames():
    traced = Traced("python=3.12", MEMTRACE_STACK_DEPTH=5, MEMTRACE_STACKS="python")
    deep = traced.cases("recursion")[0]
    assert len(traced.frames(deep)) == 5
    assert traced.python_frames(deep) == deep["frames"][:5]


@pytest.mark.parametrize(
    ("package", "reason"),
    [("python=3.8", "not 3.8."), ("python-freethreading=3.14", "is a free-threaded build")],
)
def test_another_build_gets_native_stacks_and_a_note(package, reason):
    traced = Traced(package)
    assert traced.codes == {}
    assert all(len(traced.frames(allocation)) > 3 for allocation in traced.cases())
    [why] = [note["why"] for note in traced.of("note") if note["what"] == "Python frames"]
    assert reason in why
    assert len(traced.of("teardown")) == 1
