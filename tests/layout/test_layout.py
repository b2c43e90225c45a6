"""The source keeps to the layout of docs/architecture.md."""

import re

import pytest

from layout import rules
from layout.imports import Crate, sources
from support import ROOT

CRATES = ["analyzer/src", "shim/src", "shim/format/src"]


def faults(texts):
    crate = Crate(texts)
    return rules.in_analyzer(crate) + rules.cycles(crate)


def test_the_analyzer_imports_only_downwards():
    assert rules.in_analyzer(Crate(sources(ROOT / "analyzer/src"))) == []


def test_the_format_imports_only_downwards():
    assert rules.against_layers(Crate(sources(ROOT / "shim/format/src")), rules.FORMAT) == []


@pytest.mark.parametrize("crate", CRATES)
def test_no_files_import_each_other(crate):
    assert rules.cycles(Crate(sources(ROOT / crate))) == []


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("measure/levels", "use crate::{base::text, report::{Report}};", "report/model, which is"),
        ("base/text", "fn f() { crate::replay::Trace::new() }", "replay/trace, which is above"),
        ("findings/kind", "use super::super::render;", "render, which is above"),
        ("report/model", "use crate::frameworks::pytorch::PyTorch;", "not the trait"),
        ("render/text/peak", "use crate::render::html as page;", "another renderer"),
        ("findings/kind", "#[derive(clap::ValueEnum)] enum A {}", "imports clap"),
        ("replay/selection", "use super::Session;", "a cycle"),
        ("helpers", "", "not a layer"),
    ],
)
def test_a_wrong_import_is_caught(file, line, complaint):
    texts, module = sources(ROOT / "analyzer/src"), tuple(file.split("/"))
    texts[module] = line + texts.get(module, "")

    assert any(complaint in fault for fault in faults(texts))


@pytest.mark.parametrize("crate", CRATES)
def test_the_architecture_page_places_every_folder(crate):
    named = " ".join(re.findall(r"`([\w/]+)`", (ROOT / "docs/architecture.md").read_text()))
    folders = {path.parent.name for path in (ROOT / crate).rglob("*.rs")} - {"src", "tests"}

    assert folders - set(re.findall(r"\w+", named)) == set()
