"""The JSON report, typed. What was not measured is `None`."""

from __future__ import annotations

import html
import json
import os
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import _binary, _plot

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from matplotlib.axes import Axes

_Part = TypeVar("_Part", bound="DataclassInstance")


@dataclass(frozen=True)
class Frame:
    function: str | None
    """`module+offset` in a stripped binary."""
    file: str | None
    line: int | None
    module: str | None
    language: Literal["python", "native"]
    origin: Literal["user", "package", "library"]

    def __str__(self) -> str:
        place = f"{os.path.basename(self.file)}:{self.line} in " if self.file and self.line else ""
        return f"{place}{self.function}"


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Literal["info", "warning", "critical"]
    title: str
    site: Frame | None
    """The line at fault."""
    bytes: int | None
    count: int
    peak_saving_bytes: int | None
    confidence: float
    pid: int
    ranks: list[int]
    device: int | None
    stack: list[Frame] = field(repr=False)
    """The allocation's, innermost frame first."""
    evidence: list[str] = field(repr=False)
    metrics: dict[str, Any] = field(repr=False)
    suggestions: list[str] = field(repr=False)


@dataclass(frozen=True)
class Summary:
    processes: int
    allocations: int
    frees: int
    launches: int | None
    copies: int | None
    steps: int | None
    complete: bool
    skipped_lines: int
    score: int | None
    grade: str | None


@dataclass(frozen=True)
class Pool:
    framework: str
    memory: str | None
    """What it is carved from: `device`, `managed` or `pinned`."""
    allocations: int
    frees: int
    allocated_bytes: int
    reserved_bytes: int
    peak_allocated_bytes: int
    peak_reserved_bytes: int


@dataclass(frozen=True)
class Device:
    host: str
    pid: int
    rank: int | None
    device: int
    peak_bytes: int
    """Taken from the driver."""
    peak_in_use_bytes: int
    """Of tensors and of driver blocks outside the pool. Savings lower this one."""
    live_bytes: int
    pool: Pool | None
    """Of `pools`, the one whose tensors peak highest."""
    pools: list[Pool]


@dataclass(frozen=True)
class Kernel:
    name: str
    launches: int
    gpu_time_ns: int | None


@dataclass(frozen=True)
class NotMeasured:
    what: str
    why: str


@dataclass(frozen=True, repr=False)
class Report:
    """Prints as the text report, and draws itself as the HTML one in a notebook."""

    summary: Summary
    devices: list[Device]
    findings: list[Finding]
    """The most urgent first."""
    kernels: list[Kernel]
    not_measured: list[NotMeasured]
    unmeasured_kinds: dict[str, str]
    """The kinds of finding whose absence proves nothing, each with the reason."""
    data: dict[str, Any]
    """The whole JSON report, which holds more than the fields above."""

    @classmethod
    def from_json(cls, text: str) -> Report:
        data = json.loads(text)
        unmeasured = data.get("unmeasured_kinds", {})
        return cls(
            summary=_build(Summary, data["summary"]),
            devices=[_device(each) for each in data["devices"]],
            findings=[_finding(each) for each in data["findings"]],
            kernels=[_build(Kernel, each) for each in data["kernels"]],
            not_measured=[_build(NotMeasured, each) for each in data["not_measured"]],
            unmeasured_kinds={kind: each["why"] for kind, each in unmeasured.items()},
            data=data,
        )

    def to_json(self) -> str:
        return json.dumps(self.data)

    def to_html(self) -> str:
        """One self-contained page."""
        return _binary.merge([self.to_json()], "html")

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draws each device's memory over time with matplotlib."""
        return _plot.timeline(self.data, axes)

    def __str__(self) -> str:
        return _binary.merge([self.to_json()], "text")

    def __repr__(self) -> str:
        urgent = sum(finding.severity != "info" for finding in self.findings)
        return f"<memtrace.Report: {len(self.findings)} findings, {urgent} above info>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        frame = 'title="memtrace" sandbox="allow-scripts" style="width:100%;height:800px;border:0"'
        page = html.escape(self.to_html())
        return f'<iframe {frame} srcdoc="{page}"></iframe>'


def _build(part: type[_Part], data: dict[str, Any], **converted: object) -> _Part:
    return part(**{each.name: data[each.name] for each in fields(part)} | converted)


def _device(data: dict[str, Any]) -> Device:
    pools = [_build(Pool, pool) for pool in data["pools"]]
    return _build(Device, data, pool=data["pool"] and _build(Pool, data["pool"]), pools=pools)


def _finding(data: dict[str, Any]) -> Finding:
    site = data["site"] and data["site"]["frame"]
    stack = [_build(Frame, frame) for frame in data["stack"]]
    return _build(Finding, data, site=site and _build(Frame, site), stack=stack)
