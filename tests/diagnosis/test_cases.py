"""Healthy programs get no warning, and faulty ones their cause, their line and fitting advice."""

import pytest

from diagnosis.harness import PROGRAMS, check, record, rows
from support import ROOT

TABLES = ["cases.toml", "other_libraries.toml", "other_shapes.toml"]


@pytest.mark.parametrize("case", [row for table in TABLES for row in rows(table)])
def test_the_report_is_right(run_script, case):
    check(case, record(case, run_script))


def test_the_readme_quotes_a_real_run(run_script):
    case = run_script(PROGRAMS / "trainer_logits_oom.py", env={"RIG_CAPACITY_MB": 81920}, status=1)
    quoted = (ROOT / "README.md").read_text().split("```text\n")[1].split("```")[0].splitlines()
    assert [line for line in quoted if line != "..." and line not in case.text] == []
