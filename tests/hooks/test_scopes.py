"""NVTX, ROCTX, and the exports for the Python package."""

from hooks.checks import SOURCES, fields, of_type
from support import compile_c, compile_hip, run, trace


def test_nvtx_ranges_and_marks():
    program = compile_c(SOURCES / "nvtx.c")
    result = trace(program)
    assert result.stdout == run(program).stdout
    assert fields(result, "scope", op="push", name="", source="annotation") == [
        ("mark", "early", "annotation"),
        ("push", "outer", "annotation"),
        ("mark", "wide π", "annotation"),
        ("start", 'say "when"\n', "annotation"),
        ("end", "", "annotation"),
        ("push", "inner", "annotation"),
        ("pop", "", "annotation"),
        ("push", "kept", "annotation"),
        ("mark", "", "annotation"),
        ("pop", "", "annotation"),
        ("pop", "", "annotation"),
        ("push", "mine", "user"),
        ("mark", "step", "user"),
        ("pop", "", "user"),
    ]
    ids = [scope.get("id") for scope in of_type(result, "scope")]
    assert ids[3] == ids[4] is not None
    assert ids[7] == ids[10] != ids[9], "a domain nests on its own"


def test_scopes_alone_make_no_log():
    result = trace(compile_c(SOURCES / "nvtx.c"), "no gpu")
    assert (result.logs, result.stderr) == ([], "")


def test_another_nvtx_tool_is_left_in_place():
    result = trace(compile_c(SOURCES / "nvtx.c"), env={"NVTX_INJECTION64_PATH": "libother.so"})
    assert {scope["source"] for scope in of_type(result, "scope")} == {"user"}
    assert "NVTX ranges" in {gap["what"] for gap in result.report()["not_measured"]}


def test_roctx_ranges_and_marks():
    program = compile_hip(SOURCES / "roctx.c")
    result = trace(program)
    assert result.stdout == run(program).stdout
    assert fields(result, "scope", op="push", name="") == [
        ("push", "outer"),
        ("mark", "mark"),
        ("start", "range"),
        ("end", ""),
        ("pop", ""),
    ]
