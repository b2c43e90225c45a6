"""Healthy programs get no warning, and faulty ones their cause, their line and fitting advice."""

import pytest

from diagnosis.harness import check, record, rows

TABLES = ["cases.toml", "other_libraries.toml", "other_shapes.toml"]


@pytest.mark.parametrize("case", [row for table in TABLES for row in rows(table)])
def test_the_report_is_right(run_script, case):
    check(case, record(case, run_script))
