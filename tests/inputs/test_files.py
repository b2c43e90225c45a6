"""A real log gives the same report however it was saved, piped or rewritten."""

import json
import os
import resource
import subprocess

import pytest

from support import (
    PROGRAMS,
    analyze,
    analyzer,
    compile_c,
    debian_program,
    new_folder,
    report_json,
    trace,
)

PARTS = ["summary", "devices", "findings", "kernels", "not_measured"]


@pytest.fixture(scope="module")
def run():
    return trace(compile_c(PROGRAMS / "sites/two_leaks.cpp"))


@pytest.fixture(scope="module")
def expected(run):
    debian_program("jq")
    debian_program("zstd")
    report = run.report()
    assert report["summary"]["complete"] and report["findings"]
    return [report[part] for part in PARTS]


def shell(command, run, **options):
    env = {**os.environ, "LOG": str(run.log), "ANALYZE": str(analyzer())}
    return subprocess.run(["bash", "-c", command], env=env, capture_output=True, **options)


def rewritten(command, run):
    path = new_folder() / "ein Lauf – 実行.ndjson"
    path.write_bytes(shell(f'<"$LOG" {command}', run, check=True).stdout)
    return path


@pytest.mark.parametrize(
    "command",
    [
        "gzip",
        "zstd",
        r"sed 's/$/\r/'",
        r"sed '1s/^/\xef\xbb\xbf/'",
        "sed G",
        "sed 's/ *$//'",
        "jq -c .",
        "jq -cS .",
        """jq -c '. + {added: {by: [1]}}, {e: "invented later"}'""",
    ],
)
def test_a_rewritten_log_gives_the_same_report(run, expected, command):
    report = report_json(rewritten(command, run))
    assert [report[part] for part in PARTS] == expected


@pytest.mark.parametrize(
    "command",
    [
        'cat "$LOG" | "$ANALYZE" -',
        'gzip <"$LOG" | "$ANALYZE" -',
        '"$ANALYZE" <(cat "$LOG")',
        '"$ANALYZE" "$(dirname "$LOG")"',
    ],
)
def test_a_pipe_or_a_folder_gives_the_same_report(run, expected, command):
    report = json.loads(shell(f"{command} --format json", run, check=True).stdout)
    assert [report[part] for part in PARTS] == expected


def test_damaged_lines_are_counted_and_the_first_is_named(run):
    log = rewritten(r"sed -e '20s/^/oops/' -e '30s/.*/[1]/'", run)
    summary = report_json(log)["summary"]
    assert (summary["skipped_lines"], summary["complete"]) == (2, False)
    assert "line 20" in analyze(log).stdout


def test_a_log_cut_short_is_analysed_and_marked_incomplete(run):
    summary = report_json(rewritten("head -n 60", run))["summary"]
    assert summary["allocations"] > 0
    assert (summary["complete"], summary["grade"]) == (False, None)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("true", "it is empty"),
        ("jq .", "one JSON record a line"),
        ("tail -n +2", "its first line is a memtrace header"),
        ("""sed '1s/"version":1/"version":99/'""", "version 99"),
        ("""echo '{"traceEvents": []}'""", "not a memtrace log"),
        ("cat /bin/true", "not a memtrace log"),
    ],
)
def test_what_is_no_log_is_refused_with_the_cause(run, command, cause):
    assert cause in analyze(rewritten(command, run), status=2).stderr


def test_a_missing_file_is_named():
    assert "nowhere.ndjson: No such file" in analyze("nowhere.ndjson", status=2).stderr


@pytest.mark.parametrize("through", ["cat", "zstd"])
def test_an_endless_line_is_refused_within_little_memory(run, through):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))

    endless = rf'(head -n 1 "$LOG"; tr "\0" x </dev/zero) | {through} | "$ANALYZE" -'
    done = shell(endless, run, preexec_fn=cap_memory, text=True, timeout=60)
    assert (done.returncode, "limit of 16 MiB" in done.stderr) == (2, True)
