"""Reads the shim's tables, structures and constants from its source."""

import re
from dataclasses import dataclass
from functools import cache

from support import ROOT

HOOKS = ROOT / "shim/src/hooks"

Fields = list[tuple[str, str]]


@dataclass
class Function:
    name: str
    parameters: Fields


def _text(*patterns: str) -> str:
    files = [file for pattern in patterns for file in sorted(HOOKS.glob(pattern))]
    return re.sub(r"//.*", "", "\n".join(file.read_text() for file in files))


def _fields(text: str) -> Fields:
    pairs = (item.split(":", 1) for item in text.split(",") if item.strip())
    return [(name.strip().removeprefix("r#"), " ".join(kind.split())) for name, kind in pairs]


@cache
def hooks() -> list[Function]:
    """Every export of the tables."""
    found = []
    for table in re.findall(
        r"^hooks! \{\s*layer \w+;(.*?)^\}", _text("tables/**/*.rs"), re.S | re.M
    ):
        while "{" in table:  # the steps, innermost braces first
            table = re.sub(r"\{[^{}]*\}", "", table)
        for names, parameters in re.findall(r"([\w\s|]+)\(([^()]*)\)", table):
            found += [Function(name.strip(), _fields(parameters)) for name in names.split("|")]
    return found


@cache
def interposed() -> list[Function]:
    """The exports that return no status."""
    rows = re.findall(r'"(\w+)"\(([^()]*)\) ->', _text("tables/**/*.rs", "scopes/*.rs"))
    return [Function(name, _fields(parameters)) for name, parameters in rows]


@cache
def queries() -> list[Function]:
    rows = re.findall(r"\w+\(([^()]*)\)\s*= (\w+) \| (\w+);", _text("queries.rs"))
    return [Function(name, _fields(row[0])) for row in rows for name in row[1:] if name != "_"]


@cache
def structures() -> dict[str, Fields]:
    """Aliases included."""
    text = _text("abi/*.rs")
    blocks = "".join(re.findall(r"^structs! \{(.*?)^\}", text, re.S | re.M))
    found = {name: _fields(body) for name, body in re.findall(r"(\w+) \{(.*?)\}", blocks, re.S)}
    return found | {alias: found[name] for alias, name in re.findall(r"type (\w+) = (\w+);", text)}


@cache
def constants() -> dict[str, int]:
    blocks = "".join(re.findall(r"^constants! \{(.*?)^\}", _text("abi/*.rs"), re.S | re.M))
    return {name: int(value, 0) for name, value in re.findall(r"(\w+) = (\w+),", blocks)}
