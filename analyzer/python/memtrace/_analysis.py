"""Logs to reports."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Union

from . import _binary
from ._analyzers import get_analyzer_config
from ._report import Finding, Report

if TYPE_CHECKING:
    from concurrent.futures import Executor

StrPath = Union[str, "os.PathLike[str]"]
Names = Union[str, Iterable[str]]


def analyze(
    path: StrPath,
    *more_paths: StrPath,
    only: Names | None = None,
    settings: Mapping[str, object] | None = None,
    config: StrPath | None = None,
    device: int | None = None,
    rank: int | None = None,
    start: str | None = None,
    until: str | None = None,
    counters: StrPath | None = None,
    debug_dirs: Iterable[StrPath] = (),
) -> Report:
    """The report on a log, a folder of logs or a PyTorch snapshot.

    `only` takes kinds of finding and names of analyzers. `settings` has keys such as
    `"leak.warning_bytes"`. `start` and `until` take `"step:1200"`, `"90m"` or `"-10m"`.
    """
    options = [
        ("device", device),
        ("rank", rank),
        ("from", start),
        ("until", until),
        ("counters", counters),
        *(("debug-dir", folder) for folder in _as_list(debug_dirs)),
    ]
    given = [*_judging(only, settings, config), *_arguments(options)]
    # An absolute path is taken for neither an option nor a subcommand.
    paths = map(os.path.abspath, [path, *more_paths])
    return Report.from_json(_binary.run("--format=json", *given, *paths))


def analyze_many(
    paths: Iterable[StrPath],
    executor: Executor | None = None,
    *,
    only: Names | None = None,
    settings: Mapping[str, object] | None = None,
    config: StrPath | None = None,
    **options: Any,
) -> Report:
    """Runs `analyze` on each path, on the executor's workers if there is one, and merges them."""
    analyze_one = functools.partial(analyze, settings=settings, config=config, **options)
    absolute = [os.path.abspath(path) for path in _as_list(paths)]
    reports = executor.map(analyze_one, absolute) if executor else map(analyze_one, absolute)
    across_ranks = {
        key: value for key, value in (settings or {}).items() if key.startswith("rank_outlier.")
    }
    return merge(reports, only=only, settings=across_ranks, config=config)


def merge(
    reports: Iterable[Report],
    *,
    only: Names | None = None,
    settings: Mapping[str, object] | None = None,
    config: StrPath | None = None,
) -> Report:
    """One report from those on a run's parts, which must have been made without `only`.

    `settings` takes only those of `rank_outlier`. Of `config`, those and the suppressions apply.
    """
    texts = [report.to_json() for report in reports]
    if not texts:
        raise ValueError("there is nothing to merge")
    return Report.from_json(_binary.merge(texts, "json", *_judging(only, settings, config)))


def check_leaks(path: StrPath, mark: str | None = None, start_index: int = 0) -> list[Finding]:
    """The sites whose memory grows, step after step.

    With `mark`, the blocks that were allocated between that NVTX mark's occurrences `start_index`
    and `start_index + 1`, and were still live at the next.

    Raises `MemtraceError` if the run has too few steps or marks to tell.
    """
    if mark is None:
        return _findings(analyze(path, only=["leak", "growth_trend", "collector_delay"]), ["leak"])
    settings = {"leaks.mark": mark, "leaks.start_index": start_index}
    return _findings(analyze(path, only="range_leak", settings=settings), ["range_leak"])


def check_inefficient(
    path: StrPath,
    mem_size: int | str | None = None,
    inefficient_type: Names | None = None,
    idle_threshold: int | None = None,
) -> list[Finding]:
    """The blocks of at least `mem_size` bytes that live longer than they need to.

    What is left out has the default that `get_analyzer_config("inefficient")` gives. Raises
    `MemtraceError` if the log does not show when blocks are used.
    """
    chosen = {
        "mem_size": mem_size,
        "inefficient_type": inefficient_type,
        "idle_threshold": idle_threshold,
    }
    settings = {f"inefficient.{key}": value for key, value in chosen.items() if value is not None}
    report = analyze(path, only="inefficient", settings=settings)
    return _findings(report, get_analyzer_config("inefficient").kinds)


def _findings(report: Report, kinds: list[str]) -> list[Finding]:
    """The report's findings. An empty list would be a lie if none of `kinds` was measured."""
    if not report.findings and report.unmeasured_kinds.keys() >= set(kinds):
        why = report.unmeasured_kinds[kinds[0]]
        raise _binary.MemtraceError(f"nothing could be checked: {why}")
    return report.findings


def _judging(
    only: Names | None, settings: Mapping[str, object] | None, config: StrPath | None
) -> list[str]:
    assignments = [("set", f"{key}={_text(value)}") for key, value in (settings or {}).items()]
    return _arguments([("only", only), ("config", config), *assignments])


def _arguments(options: Iterable[tuple[str, object]]) -> list[str]:
    return [f"--{name}={_text(value)}" for name, value in options if value is not None]


def _as_list(paths: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_text, value))
    return str(value)
