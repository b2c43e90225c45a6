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
        ("only", only),
        ("config", config),
        ("device", device),
        ("rank", rank),
        ("from", start),
        ("until", until),
        ("counters", counters),
        *(("set", f"{key}={_text(value)}") for key, value in (settings or {}).items()),
        *(("debug-dir", folder) for folder in _as_list(debug_dirs)),
    ]
    given = [f"--{name}={_text(value)}" for name, value in options if value is not None]
    # An absolute path is taken for neither an option nor a subcommand.
    paths = map(os.path.abspath, [path, *more_paths])
    return Report.from_json(_binary.run("--format=json", *given, *paths))


def analyze_many(
    paths: Iterable[StrPath], executor: Executor | None = None, **options: Any
) -> Report:
    """Runs `analyze` on each path, on the executor's workers if there is one, and merges them."""
    analyze_one = functools.partial(analyze, **options)
    absolute = [os.path.abspath(path) for path in _as_list(paths)]
    return merge(executor.map(analyze_one, absolute) if executor else map(analyze_one, absolute))


def merge(reports: Iterable[Report]) -> Report:
    """One report from those on a run's parts."""
    texts = [report.to_json() for report in reports]
    if not texts:
        raise ValueError("there is nothing to merge")
    return Report.from_json(_binary.merge(texts, "json"))


def check_leaks(path: StrPath, mark: str | None = None, start_index: int = 0) -> list[Finding]:
    """The sites whose memory grows, step after step.

    With `mark`, the blocks that were allocated between that NVTX mark's occurrences `start_index`
    and `start_index + 1`, and were still live at the next.
    """
    if mark is None:
        return analyze(path, only=["leak", "growth_trend", "collector_delay"]).findings
    settings = {"leaks.mark": mark, "leaks.start_index": start_index}
    return analyze(path, only="range_leak", settings=settings).findings


def check_inefficient(
    path: StrPath,
    mem_size: int | str | None = None,
    inefficient_type: Names | None = None,
    idle_threshold: int | None = None,
) -> list[Finding]:
    """The blocks of at least `mem_size` bytes that live longer than they need to.

    What is left out has the default that `get_analyzer_config("inefficient")` gives.
    """
    chosen = {
        "mem_size": mem_size,
        "inefficient_type": inefficient_type,
        "idle_threshold": idle_threshold,
    }
    settings = {f"inefficient.{key}": value for key, value in chosen.items() if value is not None}
    return analyze(path, only=get_analyzer_config("inefficient").kinds, settings=settings).findings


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
