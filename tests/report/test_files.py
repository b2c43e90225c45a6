"""Paths in suggested commands, and the modes of logs and their copies."""

import shlex
import shutil
import stat

import pytest

from support import PROGRAMS, WORKLOADS, analyze, compile_c, report_json, trace, trace_torch


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("view", ["hotspots", "transfers", "stalls"])
def test_a_suggested_command_quotes_its_paths(view, tmp_path):
    folder = tmp_path / "it's $HOME; here"
    folder.mkdir()
    program = shutil.copy(compile_c(PROGRAMS / "faults/leak.c"), folder / "my app")
    log = trace(program, folder=folder).log

    gaps = report_json("show", view, log)["not_measured"]
    words = [word for gap in gaps for line in gap["commands"] for word in shlex.split(line)]
    expected = {str(program), str(log)} if view == "stalls" else {str(program)}
    assert {word for word in words if str(tmp_path) in word} == expected


def test_a_recommended_setting_is_one_word_to_a_shell():
    log = trace_torch(WORKLOADS / "fragment_oom.py", env={"RIG_CAPACITY_MB": 1800}, status=1).log
    conf = "expandable_segments:True,roundup_power2_divisions:[256:64,>:64]"

    said = analyze("what-if", log, "--alloc-conf", conf).stdout
    assert f"Recommended: PYTORCH_CUDA_ALLOC_CONF={shlex.quote(conf)}" in said


@pytest.mark.parametrize("wanted", [0o600, 0o666])
def test_a_copy_of_a_log_keeps_its_mode(leaky, tmp_path, wanted):
    log, copy, export = (tmp_path / name for name in ("run.ndjson", "copy.zst", "trace.json"))
    shutil.copy(leaky.log, log)
    export.touch()
    for path in (log, export):
        path.chmod(wanted)

    analyze("symbolize", log, "-o", copy)
    analyze("export", "--to", "perfetto", log, "-o", export)
    assert (mode(copy), mode(export)) == (wanted, wanted)


def test_a_run_keeps_the_mode_of_the_empty_file_that_was_made_for_it(tmp_path):
    (tmp_path / "run.ndjson").touch(0o600)
    program = compile_c(PROGRAMS / "rank.c")

    done = trace("sh", "-c", f"{program} 1; {program} 2", folder=tmp_path)
    assert [mode(log) for log in done.logs] == [0o600, 0o600]
