"""The analyses that there are, and their settings."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from . import _binary


@dataclass(frozen=True)
class Setting:
    type: str
    default: Any
    about: str


@dataclass(frozen=True)
class AnalyzerConfig:
    name: str
    about: str
    kinds: list[str]
    """The kinds of finding that it makes."""
    settings: dict[str, Setting]


def list_analyzers() -> list[str]:
    """The analyses' names, and the other names that they answer to."""
    analyzers = json.loads(_binary.run("analyzers", "--format=json"))
    return [name for each in analyzers for name in [each["name"], *each["aliases"]]]


def get_analyzer_config(name: str) -> AnalyzerConfig:
    """An analysis's settings and defaults. The error for an unknown name lists the known ones."""
    found = json.loads(_binary.run("analyzers", "--format=json", "--", name))
    settings = {
        each["name"]: Setting(each["type"], each["default"], each["about"])
        for each in found["settings"]
    }
    return AnalyzerConfig(found["name"], found["about"], found["kinds"], settings)
