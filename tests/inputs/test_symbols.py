"""Sites in a native program, as its symbols are stripped, split off, lost or rebuilt."""

import shutil
import subprocess

import pytest

from support import PROGRAMS, analyze, compile_c, findings, new_folder, report_json, trace

SOURCE = PROGRAMS / "sites/two_leaks.cpp"
LINES = {
    int(text.rsplit(maxsplit=1)[1]): number
    for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
    if "// leaks" in text
}
NAMED = {3: ("solver::remember", LINES[3]), 5: ("solver::forget", LINES[5])}


def traced_copy(*flags, before=()):
    """A run of a copy of the program that the test may change. `before` are objcopy's options."""
    program = shutil.copy(compile_c(SOURCE, *flags), new_folder() / "app")
    for options in before:
        subprocess.run(["objcopy", *options], cwd=program.parent, check=True)
    return program, trace(program)


def sites(report):
    """Each leak's site, by the MiB in one of its blocks."""
    leaks = findings(report, "leak")
    assert len(leaks) == 2
    return {leak["bytes"] // leak["count"] >> 20: leak["site"]["frame"] for leak in leaks}


def places(report):
    return {size: (frame["function"], frame["line"]) for size, frame in sites(report).items()}


def notes(report):
    return " ".join(f"{note['what']}: {note['why']}" for note in report["not_measured"])


def assert_only_offsets(report):
    frames = sites(report).values()
    assert all(frame["function"] == f"app+{frame['offset']:#x}" for frame in frames)
    stacks = [finding["stack"] for finding in report["findings"]]
    own = [frame for stack in stacks for frame in stack if frame["module"].endswith("/app")]
    assert own and all(frame["line"] is None for frame in own)


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -gdwarf-4 -no-pie -gz"])
def test_each_leak_is_at_its_own_line(flags):
    assert places(trace(compile_c(SOURCE, *flags.split())).report()) == NAMED


def test_with_names_but_no_lines_the_function_is_named():
    report = traced_copy("-g0")[1].report()
    assert places(report)[3] == ("solver::remember", None)


def test_a_stripped_program_shows_module_and_offset():
    _, run = traced_copy(before=[["--strip-all", "app"]])
    assert_only_offsets(run.report())
    assert sites(run.report())[3]["function"] in run.text()


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_linked_debug_file_is_found_beside_the_program(build_id):
    split = [
        ["--only-keep-debug", "app", "symbols.dbg"],
        ["--strip-all", "--add-gnu-debuglink=symbols.dbg", "app"],
    ]
    assert places(traced_copy(f"-Wl,--build-id={build_id}", before=split)[1].report()) == NAMED


def test_without_the_program_the_report_says_so_and_a_debug_dir_brings_the_lines_back():
    program, run = traced_copy()
    kept = program.rename(new_folder() / "any name")
    assert_only_offsets(run.report())
    assert f"{program} is not on this machine" in notes(run.report())
    assert places(run.report("--debug-dir", kept.parent)) == NAMED

    (build_id,) = {r["build_id"] for r in run.records() if r.get("path") == str(program)}
    by_id = kept.parent / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    kept.rename(by_id)
    assert places(run.report("--debug-dir", kept.parent)) == NAMED


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_program_gives_no_lines_rather_than_wrong_ones(build_id):
    program, run = traced_copy(f"-Wl,--build-id={build_id}")
    shutil.copy(compile_c(SOURCE, "-O0", f"-Wl,--build-id={build_id}"), program)
    report = run.report("--debug-dir", program.parent)
    assert_only_offsets(report)
    assert "has been rebuilt since the run" in notes(report)


@pytest.mark.parametrize("name", ["packed.ndjson", "packed.ndjson.gz", "packed.ndjson.zst"])
def test_stored_symbols_travel_with_the_whole_run(name):
    program = shutil.copy(compile_c(SOURCE), new_folder() / "app")
    run = trace("sh", "-c", f"RANK=0 {program} && RANK=1 {program}")
    expected, packed = run.report(), new_folder() / name
    analyze("symbolize", run.log, "-o", packed)
    program.unlink()

    assert expected["summary"]["processes"] == 2
    for part in "summary", "findings", "not_measured":
        assert report_json(packed)[part] == expected[part]


def test_symbolize_overwrites_no_log():
    _, run = traced_copy()
    before = run.log.read_bytes()
    assert "is an input" in analyze("symbolize", run.log, "-o", run.log, status=2).stderr
    assert run.log.read_bytes() == before
