"""Runs the programs of a table, and holds each report to what the table says is right.

| Key | Meaning |
|---|---|
| `run`, `env`, `status` | The program with its arguments, its variables, and its exit status. |
| `hip` | It is a HIP program. |
| `warnings`, `not_warned` | At most this many findings above info; none of these kinds. |
| `first`, `cause` | The first warning's kind, and the failure's cause, is one of these. |
| `line` | A warning's stack, or a related one, has the line with these words. |
| `held_by` | A pattern for the path that holds the most in the first warning. |
| `says`, `never` | Patterns that the warnings must match, and that the text report must not. |
"""

import re
from pathlib import Path

import pytest
import tomllib

from pytorch.harness import Runner
from support import (
    compile_c,
    compile_cuda,
    compile_hip,
    pip_target,
    report_json,
    report_text,
    trace,
)

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
SLOW_IMPORTS = [
    "transformers.trainer",
    "transformers.models.llama.modeling_llama",
    "pytorch_lightning",
]


def warnings(report):
    return [finding for finding in report["findings"] if finding["severity"] != "info"]


def runner():
    packages = pip_target(*(HERE / "libraries.txt").read_text().split())
    env = {
        "PYTHONPATH": str(packages),
        "HF_HUB_OFFLINE": "1",
        "TORCH_CUDNN_SDPA_DEPRIORITIZED": "1",
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    }
    return Runner(*SLOW_IMPORTS, env=env)


def rows(table):
    groups = tomllib.loads((HERE / table).read_text()).values()
    cases = [case for group in groups for case in group]
    return [pytest.param(case, id=" ".join([case["run"], *case.get("env", {})])) for case in cases]


def record(case, run_script):
    name, *arguments = case["run"].split()
    source, env, status = PROGRAMS / name, case.get("env"), case.get("status", 0)
    if source.suffix == ".py":
        return run_script(source, *arguments, env=env, status=status).log
    build = (
        compile_hip if case.get("hip") else compile_cuda if source.suffix == ".cu" else compile_c
    )
    return trace(build(source, "-g"), *arguments, env=env, status=status).log


def names_line(finding, name, words):
    lines = enumerate((PROGRAMS / name).read_text().splitlines(), 1)
    numbers = {number for number, text in lines if words in text}
    frames = finding["stack"] + [frame for one in finding["related"] for frame in one["stack"]]
    return any(Path(it["file"] or "").name == name and it["line"] in numbers for it in frames)


def check(case, log):
    name, text = case["run"].split()[0], report_text(log)
    found = warnings(report_json(log))
    kinds = [finding["kind"] for finding in found]
    assert len(found) <= case.get("warnings", len(found)), text
    assert not set(kinds) & set(case.get("not_warned", [])), text
    if "first" in case:
        assert set(kinds[:1]) & set(case["first"]), text
    if "cause" in case:
        [failure] = [finding for finding in found if finding["kind"] == "out_of_memory"]
        assert failure["metrics"]["cause"] in case["cause"], text
    if "line" in case:
        assert any(names_line(finding, name, case["line"]) for finding in found), text
    if "held_by" in case:
        assert re.search(case["held_by"], found[0]["held_by"][0]["path"]), text

    # A program's name often gives its fault away.
    said = " ".join(" ".join([it["title"], *it["evidence"], *it["suggestions"]]) for it in found)
    for pattern in case.get("says", []):
        assert re.search(pattern, said.replace(name, ""), re.IGNORECASE), text
    for pattern in case.get("never", []):
        assert not re.search(pattern, " ".join(text.split()).replace(name, ""), re.IGNORECASE), text
