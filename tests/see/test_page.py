"""`--format html`, in headless Chromium."""

import json
import subprocess

from see import logs
from see.logs import MARKUP, MIB
from see.pages import TOPS, colours, column, exact, point, tips
from support import (
    PROGRAMS,
    ROOT,
    TESTS,
    analyzer,
    compile_c,
    conda_prefix,
    findings,
    new_folder,
    report_json,
    require,
    run,
    trace,
)


def test_the_peak_and_its_holders_are_those_of_the_json(show, leak):
    page, (device,) = show(leak.log), leak.report()["devices"]
    assert exact(page, "peak") == exact(page, "moment") == device["peak_in_use_bytes"]
    assert exact(page, "driver") == device["peak_bytes"] == leak.ledger["peak_bytes"]
    lines = list(zip(column(page, "moment", "Line"), column(page, "moment", "Bytes"), strict=True))
    assert sum(size for _, size in lines) == device["peak_in_use_bytes"]
    assert lines[: len(device["lines"])] == [(it["label"], it["bytes"]) for it in device["lines"]]


def test_choosing_a_finding_explains_it_and_highlights_its_blocks(show, leak):
    page, worst = show(leak.log), leak.report()["findings"][0]
    first, canvas = page.locator(".finding").first, page.locator("#timeline canvas")
    for text in (worst["title"], worst["source"], worst["site"]["label"], "Lowers the peak by"):
        assert text in first.inner_text()
    bands = [f"c{number}" for number in range(7)]
    assert len(colours(page, bands)) > 3

    first.locator(".title").press("Enter")
    assert worst["evidence"][0] in first.inner_text()
    assert colours(page, [*bands, "accent"]) == ["accent"]
    tops = [top for top in canvas.evaluate(TOPS, "--accent") if top]
    assert tops[0] > tops[len(tops) // 2] > tops[-1], "the leak's band rises"

    page.click("#timeline >> text=By category")
    assert "optimizer state" in page.inner_text("#timeline .legend")


def test_the_timeline_zooms_and_shows_what_was_alive_by_pointer_and_by_keyboard(show, leak):
    page = show(leak.log)
    peak, shown = exact(page, "peak"), page.locator("#timeline .range")
    page.click("text=Skip idle")
    page.mouse.click(*point(page, 0.4))
    alive = exact(page, "moment")
    assert 0 < alive < peak
    assert sum(column(page, "moment", "Bytes")) == alive
    page.locator("#timeline canvas").scroll_into_view_if_needed()

    page.mouse.move(*point(page, 0.3))
    assert "in use at" in page.inner_text(".tooltip")
    page.mouse.down()
    page.mouse.move(*point(page, 0.5))
    page.mouse.up()
    zoomed = shown.inner_text()
    assert " to " in zoomed
    page.keyboard.press("+")
    assert shown.inner_text() != zoomed
    page.keyboard.press("0")
    assert shown.inner_text().startswith("The whole run")
    page.keyboard.press("p")
    assert exact(page, "moment") == peak
    page.keyboard.press("ArrowLeft")
    assert exact(page, "moment") < peak


def test_the_flame_graph_searches_zooms_and_shows_library_frames(show, leak):
    page, worst = show(leak.log), leak.report()["findings"][0]
    frames = page.locator("#flame .flame button")
    assert "torch" not in " ".join(frames.all_text_contents())
    own = frames.count()
    page.check("text=Library frames")
    assert frames.count() > 5 * own
    page.fill("[type=search]", "ADAM")
    assert "adam.py" in page.inner_text(".flame .match >> nth=0")
    assert "MiB (" in page.inner_text("#flame .tools")
    page.fill("[type=search]", "no such frame")
    assert "No match" in page.inner_text("#flame .tools")

    page.uncheck("text=Library frames")
    page.click("#flame >> text=Leaks")
    assert worst["site"]["label"] in frames.nth(1).inner_text()
    frames.first.press("ArrowDown")
    page.keyboard.press("Enter")
    assert frames.count() == 2


def test_a_failure_shows_the_pool_that_could_not_serve_it(show, oom):
    page = show(oom.log, color_scheme="dark")
    (failure,) = findings(oom.report(), "out_of_memory")
    assert "PyTorch's pool at the failure" in page.inner_text("#pool h2")
    request = page.locator(".segment.request").bounding_box()["width"]
    assert request > 0 and page.locator(".segment.pinned .tensor").count() > 10
    page.locator(".finding", has_text=failure["title"]).locator(".title").click()
    assert "the peak" not in page.inner_text("#moment h2")
    assert sum(column(page, "moment", "Bytes")) == exact(page, "moment")

    background = "() => getComputedStyle(document.body).backgroundColor"
    dark = page.evaluate(background)
    page.click("text=Light")
    assert page.evaluate(background) != dark


def test_devices_can_be_chosen_tables_sorted_and_tracks_read(show, busy):
    page = show(busy.log)
    page.click("#sites th >> text=Allocated")
    assert column(page, "sites", "Allocated") == [950 * MIB, 120 * MIB, 100 * MIB]
    page.click("#sites th >> text=Allocated")
    assert column(page, "sites", "Allocated") == [100 * MIB, 120 * MIB, 950 * MIB]

    page.locator("#timeline canvas").scroll_into_view_if_needed()
    page.click("text=Skip idle")
    wanted, seen = ("Step 1", "compute", "touch", "1000 × 1 × 1", "occupancy", "busy.c:"), ""
    # Where a kernel lies follows the run's clock, and it may be a pixel wide.
    for share in range(0, 1000, 3):
        seen += tips(page, share / 1000)
        if all(words in seen for words in wanted):
            break
    for words in wanted:
        assert words in seen
    assert page.locator("img").count() == 0
    assert "<img src=x onerror=alert(2)>" in page.inner_text(".finding >> nth=0")

    peaks = []
    for index in range(page.locator("select option").count()):
        page.select_option("select", index=index)
        peaks.append(exact(page, "peak"))
    assert peaks == [550 * MIB, 7 * MIB, 2 * MIB]


def test_many_ranks_keep_their_names_as_text_and_the_rest_get_a_summary(show):
    log = logs.ranks(new_folder(), 20)
    page = show(log)
    assert page.input_value("select").startswith("Rank 1, device 0")
    assert exact(page, "peak") == 797 * MIB
    assert page.locator("img").count() == 0
    for part in ("h1", "#kernels", "#flame", "#moment"):
        assert "<img src=x onerror=alert(3)>" in page.inner_text(part)
    page.select_option("select", index=19)
    assert exact(page, "peak") == 20 * MIB
    assert "only a summary" in page.inner_text("main")


def test_a_long_run_is_thinned_and_keeps_a_peak_that_lasts_one_event(show):
    log = logs.write_log(new_folder() / "run.ndjson", logs.steps(3200, spike_at=2000), pid=7)
    page = show(log)
    assert page.size < 5_000_000
    assert exact(page, "moment") == sum(column(page, "moment", "Bytes")) == 797 * MIB
    page.locator("#timeline canvas").scroll_into_view_if_needed()
    page.mouse.click(*point(page, 0.2))
    assert exact(page, "moment") == 20 * MIB
    width = page.locator("#timeline canvas").bounding_box()["width"] - 124
    near = [1999.5 / 3200 + pixels / width for pixels in (-1, 0, 1)]
    assert 797 * MIB in [page.mouse.click(*point(page, x)) or exact(page, "moment") for x in near]
    for _ in range(9):
        page.keyboard.press("+")
    assert "highest, lowest and last moment" in page.inner_text("#timeline .range")


def test_a_folded_log_shows_the_peak_that_its_detail_has_lost(show):
    job = trace(compile_c(PROGRAMS / "long_job.c"), 1000, "exit", env={"MEMTRACE_MAX_SIZE": "1M"})
    assert "folded" in {record["e"] for record in job.records()}
    page, peak = show(job.log), job.ledger["peak_bytes"]
    assert exact(page, "moment") == sum(column(page, "moment", "Bytes")) == peak


def test_samples_give_the_whole_card_and_how_busy_it_and_the_host_were(show):
    program = f"{compile_c(TESTS / 'see/programs/on_request.c')}"
    command = ("sh", "-c", f"(echo; sleep 2; echo) | {program}")
    job = run(analyzer(), "record", "--", *command, env={"RIG_STATE": new_folder() / "state"})
    [samples] = job.folder.glob("*samples*")
    lines = [json.loads(line) for line in samples.read_text().splitlines()]
    for card in (line for line in lines if "used" in line):
        card.update(used=1234 * MIB, busy_percent=37)
    samples.write_text("".join(json.dumps(line) + "\n" for line in lines))

    page = show(job.log)
    page.click("#timeline .tools >> text=Time")
    seen = tips(page, 0.6)
    assert "GPU busy: 37%" in seen and "Host busy: " in seen
    readings = ""
    for share in range(40, 60):
        page.mouse.move(*point(page, share / 100))
        readings += " ".join(page.inner_text(".tooltip").split())
    assert "whole card, when read 1.21 GiB" in readings


def test_a_diff_a_merge_a_stretch_and_an_empty_log_have_pages(show, leak, oom):
    diff = report_json("diff", leak.log, oom.log)
    page = show("diff", leak.log, oom.log)
    assert exact(page, "peak") == diff["peak_in_use_bytes"]["change"]
    assert diff["findings"]["gone"][0]["title"] in page.inner_text(".thirds")

    saved = new_folder() / "report.json"
    saved.write_text(json.dumps(leak.report()))
    assert exact(show("merge", saved), "peak") == diff["peak_in_use_bytes"]["old"]

    stretch = ("--from", "step:3", "--until", "step:5")
    page, (device,) = show(leak.log, *stretch), leak.report(*stretch)["devices"]
    assert sum(column(page, "moment", "Bytes")) == device["peak_in_use_bytes"]

    empty = show(logs.write_log(new_folder() / "run.ndjson", [], pid=7, program=MARKUP))
    assert "No grade" in empty.inner_text("#verdict")


def test_a_finished_run_that_lacks_a_rank_is_called_incomplete(show):
    job = trace(compile_c(PROGRAMS / "rank.c"), 100, env={"RANK": 0, "WORLD_SIZE": 2})
    assert "Incomplete" in show(job.log).inner_text("#verdict")


def test_the_source_is_linted_and_never_makes_markup_from_text():
    require("browser")
    source = ROOT / "analyzer/src/render/html/page"
    biome = conda_prefix("biome=2.4.10") / "bin/biome"
    done = subprocess.run([biome, "ci", "--error-on-warnings"], cwd=source, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for module in source.glob("*.js"):
        assert "HTML" not in module.read_text(), f"{module.name} may use innerHTML or its like"
