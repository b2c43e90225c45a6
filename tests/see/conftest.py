"""The browser, and runs that the tests of the page, `top` and the exports share."""

import sys

import pytest

from support import (
    TESTS,
    WORKLOADS,
    analyze,
    compile_c,
    debian_program,
    new_folder,
    pip_target,
    trace,
    trace_torch,
)

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="session")
def busy():
    program = compile_c(TESTS / "see/programs/busy.c")
    return trace(program, env={"RIG_DEVICES": 2, "MEMTRACE_GPU_TIME": 1})


@pytest.fixture(scope="session")
def leak():
    return trace_torch(WORKLOADS / "leak_loss_list.py", 12)


@pytest.fixture(scope="session")
def oom():
    return trace_torch(WORKLOADS / "fragment_oom.py", env={"RIG_CAPACITY_MB": 1800}, status=1)


@pytest.fixture(scope="module")
def browser():
    chromium = debian_program("chromium")
    sys.path.append(str(pip_target("playwright==1.65.2", deps=True)))
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in QUIET]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def show(browser):
    """Opens a command's page. No page may log an error, raise a dialog or ask for anything."""
    trouble, pages = [], []

    def show(*arguments, size=(1440, 1000), **options):
        path = new_folder() / "page.html"
        analyze(*arguments, "--format", "html", "-o", path)
        page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda it: not it.url.startswith(path.as_uri()) and trouble.append(it.url)
        )
        page.goto(path.as_uri())
        pages.append(page)
        page.size = path.stat().st_size
        return page

    yield show
    for page in pages:
        page.close()
    assert trouble == []
