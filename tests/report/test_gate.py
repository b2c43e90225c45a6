"""`--fail-on`, `--max-peak` and suppressions."""

import pytest

from support import analyze, report_json

PEAK = 252 << 20


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--fail-on", "warning"], 1),
        (["--fail-on", "critical"], 0),
        (["--fail-on", "critical,leak"], 1),
        (["--fail-on", "out_of_memory"], 0),
        (["--fail-on", "leak", "--only", "hotspot", "--top", 0], 1),
        (["--max-peak", PEAK], 0),
        (["--max-peak", PEAK - 1], 1),
    ],
)
def test_the_gate_sets_the_exit_status_and_says_why(leaky, options, status):
    done = analyze(leaky.log, *options, status=status)

    assert "Peak:" in done.stdout
    assert ("gate failed" in done.stderr) == bool(status)


def test_an_incomplete_log_passes_only_on_request(healthy, tmp_path):
    analyze(healthy.log, "--fail-on", "warning")
    cut = tmp_path / "run.ndjson"
    cut.write_bytes(healthy.log.read_bytes().split(b'{"e":"end"')[0])

    assert "incomplete" in analyze(cut, "--fail-on", "warning", status=1).stderr
    assert "incomplete" in analyze(cut, "--max-peak", "1T", status=1).stderr
    assert "incomplete" in analyze(cut, "--fail-on", "warning", "--allow-incomplete").stdout


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ('kind = "leak"', 0),
        ('kind = "leak"\nframe = "leak.c:9"\nreason = "known"', 0),
        ('frame = "main"', 0),
        ('kind = "leak"\nframe = "leak.c:8"', 1),
        ('kind = "leak"\nframe = "eak.c:9"', 1),
        ('kind = "dead_write"\nframe = "main"', 1),
        ('kind = "laek"', 2),
        ('fram = "main"', 2),
        ('reason = "everything"', 2),
    ],
)
def test_a_suppression_needs_all_its_fields_to_match(leaky, tmp_path, rule, status):
    config = tmp_path / "memtrace.toml"
    config.write_text(f"[[suppress]]\n{rule}\n")

    done = analyze(leaky.log, "--config", config, "--fail-on", "warning", status=status)
    assert ("suppressed" in done.stdout) == (status == 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_on_windows_is_read(leaky, tmp_path, encoding):
    saved = analyze(leaky.log, "--format", "json").stdout
    (tmp_path / "report.json").write_text(saved, encoding=encoding, newline="\r\n")

    assert report_json("merge", tmp_path / "report.json") == leaky.report()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_file_saved_on_windows_is_read(leaky, tmp_path, encoding):
    config = tmp_path / "memtrace.toml"
    config.write_text('[[suppress]]\nkind = "leak"\n', encoding=encoding, newline="\r\n")

    analyze(leaky.log, "--config", config, "--fail-on", "warning")
