"""Rules for every test. The helpers are in `support/`."""

import os
from collections import Counter

import pytest

pytest.register_assert_rewrite("support", "pytorch.harness")

from support import TESTS, groups  # noqa: E402 - its asserts must be registered first

# A worker takes a file at a time, so the long ones go first and the workers end together.
SLOWEST = ("diagnosis", "forecasts", "frameworks", "install", "end_to_end", "holders", "pytorch")


@pytest.fixture(scope="session", autouse=True)
def _runs_use_pytests_folder(tmp_path_factory):
    os.environ["MEMTRACE_TEST_TMP"] = str(tmp_path_factory.getbasetemp())


def pytest_collection_modifyitems(items):
    def rank(item):
        folder = item.path.parent.name
        return SLOWEST.index(folder) if folder in SLOWEST else len(SLOWEST)

    items.sort(key=rank)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for path, group in groups.MEMBERS.items():
        if item.path.is_relative_to(TESTS / path):
            groups.require(group)


def _fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"a test may not skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = _fail_if_skipped((yield))
    if call.excinfo and call.excinfo.errisinstance(groups.LeftOut):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, str(call.excinfo.value))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


def pytest_unconfigure(config):
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if groups.is_core_only() and terminal and not hasattr(config, "workerinput"):
        counts = Counter(report.longrepr[2] for report in terminal.stats.get("skipped", []))
        terminal.line("Left out, and run by `scripts/test --all`:")
        for group, about in groups.GROUPS.items():
            tests = f" ({counts[group]} tests)" if counts[group] else ""
            terminal.line(f"  {group:<11}{about}{tests}")
