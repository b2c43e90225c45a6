"""The options that choose what to show, the settings, and what bad usage gets."""

import json
import os
import pty
import re
import subprocess

import pytest

from support import ROOT, analyze, analyzer, findings, report_json, shim, warnings


def test_the_json_report_has_the_documented_fields(leaky):
    report = leaky.report()
    [device], leak = report["devices"], report["findings"][0]

    assert report["schema"] == 1
    for count in ("allocations", "frees", "launches", "copies"):
        assert report["summary"][count] == leaky.ledger[count]
    assert (device["peak_bytes"], device["live_bytes"], device["pool"], device["rank"]) == (
        leaky.ledger["peak_bytes"],
        leaky.ledger["live_bytes"],
        None,
        None,
    )
    assert max(device["timeline"]["in_use_bytes"]) == device["peak_bytes"]
    assert (leak["kind"], leak["pid"], leak["ranks"], leak["count"]) == (
        "leak",
        device["pid"],
        [],
        20,
    )
    assert any(frame["function"] == "main" and frame["line"] for frame in leak["stack"])
    assert [(k["name"], k["launches"], k["gpu_time_ns"]) for k in report["kernels"]] == [
        ("work", 80, None)
    ]
    assert (report["summary"]["score"], report["summary"]["grade"]) == (85, "B")


def test_the_first_screen_has_the_peak_its_holders_and_the_fix(leaky):
    screen = "\n".join(leaky.text().splitlines()[:24])

    for words in (
        "Peak: 252 MiB",
        "152 MiB  60%  leak.c:",
        "1. warning leak",
        "ALLOCATE(result, 8);",
        "Fix: ",
    ):
        assert words in screen


def test_colour_only_on_a_terminal(leaky):
    def on_a_terminal(**env):
        ours, theirs = pty.openpty()
        subprocess.run(
            [analyzer(), leaky.log], stdout=theirs, env={"TERM": "xterm", **env}, check=True
        )
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as screen:
            return screen.read(4096)

    assert b"\x1b[" in on_a_terminal()
    assert b"\x1b" not in on_a_terminal(NO_COLOR="1")
    assert "\x1b" not in leaky.text()


def test_options_choose_what_is_shown_and_leave_the_score(leaky):
    assert {f["kind"] for f in leaky.report("--only", "hotspot,dead_write")["findings"]} == {
        "hotspot"
    }
    [leak] = leaky.report("--top", 1, "--max-stack-depth", 1)["findings"]
    assert [frame["function"] for frame in leak["stack"]] == ["main"]
    assert leaky.report("--only", "dead_write")["summary"]["score"] == 85
    assert findings(leaky.report("--only", "fragmentation,leak"), "leak") != []
    assert "needs --between" in leaky.text("--only", "leaks")


def test_a_stretch_has_its_own_totals(leaky):
    report = leaky.report("--from", "step:11", "--until", "step:20")

    assert (report["summary"]["steps"], report["summary"]["allocations"]) == (10, 20)
    assert leaky.report("--from", "-1h")["summary"]["allocations"] == 80


def test_control_characters_in_a_name_stay_off_the_terminal(leaky, tmp_path):
    records = leaky.records()
    for record in records:
        if record["e"] in ("kernel", "header"):
            record["name" if record["e"] == "kernel" else "program"] = "\x1b]0;owned\x07\u202ex\n"
    log = tmp_path / "run.ndjson"
    log.write_text("".join(json.dumps(record) + "\n" for record in records))

    text = analyze(log).stdout
    assert text.count("owned") == 2
    assert not set(text) & set("\x1b\x07\u202e")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "leak.warning_byte=1M"], "did you mean `warning_bytes`"),
        (["--set", "laek.min_steps=1"], "did you mean `leak`"),
        (["--set", "leak.warning_bytes=lots"], "`lots` is not a size"),
        (["--set", "leak"], "has no `=VALUE`"),
        (["--only", "fragmentaton"], "did you mean `fragmentation`"),
        (["--only", "device_time"], "unknown kind"),
        (["--fail-on", "warn"], "did you mean `warning`"),
        (["--rank", 3], "no rank 3"),
        (["--from", "90"], "not a time with a unit"),
        (["--from", "step:900"], "the run ends before step 900"),
        (["--from", "step:9", "--until", "step:2"], "later than --until"),
        (["--config", "missing.toml"], "missing.toml: No such file"),
    ],
)
def test_bad_usage_names_its_cause(leaky, arguments, message):
    assert message in analyze(leaky.log, *arguments, status=2).stderr


def test_output_never_replaces_an_input(leaky, tmp_path):
    (tmp_path / "link").symlink_to(leaky.log)
    before = leaky.log.read_bytes()

    assert "is an input" in analyze(leaky.log, "-o", tmp_path / "link", status=2).stderr
    assert leaky.log.read_bytes() == before


def test_settings_come_from_the_config_file_and_then_from_set(leaky, tmp_path):
    config = tmp_path / "memtrace.toml"
    config.write_text('[leak]\nwarning_bytes = "1G"\n')

    assert warnings(leaky.report("--config", config)) == []
    assert len(warnings(leaky.report("--config", config, "--set", "leak.warning_bytes=1M"))) == 1


def test_every_listed_default_can_be_set_and_every_kind_is_documented(leaky):
    analyzers = report_json("analyzers")
    arguments = []
    for each in analyzers:
        for setting in each["settings"]:
            value = setting["default"]
            value = ",".join(value) if isinstance(value, list) else "" if value is None else value
            value = json.dumps(value) if isinstance(value, bool) else value
            arguments += ["--set", f"{each['name']}.{setting['name']}={value}"]

    assert leaky.report(*arguments) == leaky.report()
    assert report_json("analyzers", "inefficient") == report_json("analyzers", "dead_write")
    pages = "".join(page.read_text() for page in (ROOT / "docs/findings").glob("*.md"))
    headings = "".join(re.findall(r"^#.*|^\| `\w+` \|", pages, re.MULTILINE))
    assert [
        kind for each in analyzers for kind in each["kinds"] if f"`{kind}`" not in headings
    ] == []


def test_shim_path_names_the_library_beside_the_program():
    assert analyze("shim-path").stdout == f"{shim().resolve()}\n"
