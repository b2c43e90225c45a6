"""Healthy programs get no warning, and faulty ones their cause, their line and fitting advice."""

import pytest

from diagnosis.harness import check, record, rows


@pytest.mark.parametrize("case", rows("cases.toml") + rows("other_libraries.toml"))
def test_the_report_is_right(run_script, case):
    check(case, record(case, run_script))
