"""Rules for every test. The helpers are in `support/`."""

import os

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session", autouse=True)
def _runs_use_pytests_folder(tmp_path_factory):
    os.environ["MEMTRACE_TEST_TMP"] = str(tmp_path_factory.getbasetemp())


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"a test may not skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))
