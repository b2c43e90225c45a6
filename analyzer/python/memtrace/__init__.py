"""Reads memtrace's GPU memory logs, and labels a traced run. See docs/python.md.

Every analysis is done by `memtrace-analyze`. This package runs it and types what it prints.
"""

from ._analysis import analyze, analyze_many, check_inefficient, check_leaks, merge
from ._analyzers import AnalyzerConfig, Setting, get_analyzer_config, list_analyzers
from ._binary import MemtraceError, shim_path
from ._labels import scope, step
from ._report import Device, Finding, Frame, Kernel, NotMeasured, Pool, Report, Summary

__all__ = [
    "AnalyzerConfig",
    "Device",
    "Finding",
    "Frame",
    "Kernel",
    "MemtraceError",
    "NotMeasured",
    "Pool",
    "Report",
    "Setting",
    "Summary",
    "analyze",
    "analyze_many",
    "check_inefficient",
    "check_leaks",
    "get_analyzer_config",
    "list_analyzers",
    "merge",
    "scope",
    "shim_path",
    "step",
]
