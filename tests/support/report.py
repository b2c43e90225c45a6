"""Runs the analyzer, and picks from its JSON report."""

import json
import subprocess
from pathlib import Path
from typing import Any

from .paths import analyzer

Json = dict[str, Any]


def analyze(
    *arguments: object, cwd: Path | None = None, status: int | None = 0, timeout: float = 300
) -> subprocess.CompletedProcess[str]:
    """Runs `memtrace-analyze` and checks its exit status, unless `status` is None."""
    done = subprocess.run(
        [analyzer(), *map(str, arguments)],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert status in (None, done.returncode), (
        f"{done.args} exited with {done.returncode}, not {status}:\n{done.stdout}{done.stderr}"
    )
    return done


def report_json(*arguments: object) -> Json:
    report: Json = json.loads(analyze(*arguments, "--format", "json").stdout)
    return report


def report_text(*arguments: object) -> str:
    return analyze(*arguments).stdout


def findings(report: Json, *kinds: str) -> list[Json]:
    """The findings of these kinds, in the report's order."""
    return [finding for finding in report["findings"] if finding["kind"] in kinds]


def warnings(report: Json) -> list[str]:
    """One line for each finding above `info`. A healthy program has none."""
    return [
        f"{finding['severity']} {finding['kind']}: {finding['title']}"
        for finding in report["findings"]
        if finding["severity"] != "info"
    ]
