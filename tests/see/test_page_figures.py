"""The page gives the figures that the text does, each for what it says."""

import json
import re
import subprocess

import pytest

from see import logs
from see.logs import MIB
from see.pages import TOPS, column, exact, point, tips, words
from support import (
    TESTS,
    WORKLOADS,
    compile_c,
    findings,
    new_folder,
    report_json,
    report_text,
    start,
    trace_torch,
)

HERE = TESTS / "see/programs"
SAVINGS = r"Lowers the .*?[B)]\.|Fixes \d.*?together.*?B\."


@pytest.fixture(scope="module")
def idle():
    return trace_torch(WORKLOADS / "idle_tensor.py")


@pytest.fixture(scope="module")
def demand():
    return trace_torch(HERE / "too_large.py", env={"RIG_CAPACITY_MB": 1800}, status=1)


@pytest.fixture(scope="module")
def longer_batches():
    return trace_torch(HERE / "too_large.py", "sorted")


@pytest.fixture(scope="module")
def ranks():
    folder, job = new_folder(), {"WORLD_SIZE": 2, "MEMTRACE_RUN": "job"}
    for rank in (0, 1):
        trace_torch(HERE / "two_ranks.py", folder=folder, env={"RANK": rank, **job})
    return folder


@pytest.mark.parametrize("name", ["leak", "oom", "idle", "longer_batches"])
def test_each_sentence_about_a_saving_is_the_texts(show, request, name):
    run = request.getfixturevalue(name)
    page = show(run.log)

    def sentences(text):
        return re.findall(SAVINGS, " ".join(text.split()))

    assert sentences(page.inner_text("#findings")) == sentences(run.text())
    assert page.locator(".finding").count() == len(re.findall(r"^\d+\. ", run.text(), re.M))

    page.click("#findings .more")
    everything = run.text("--top", 400)
    assert sentences(everything)
    each = [it for it in sentences(page.inner_text("#findings")) if it.startswith("Lowers")]
    assert each == sentences(everything)


def test_a_finding_has_the_texts_fixes_and_no_empty_heading(show, oom):
    page, failure = show(oom.log), oom.report()["findings"][0]
    page.click(".finding .title")
    fixes = page.locator(".finding.chosen .fix").all_inner_texts()
    leads = ["Fix", *["Or"] * (len(fixes) - 1)]
    assert len(fixes) > 1
    assert list(map(words, fixes)) == [
        words(a + b) for a, b in zip(leads, failure["suggestions"], strict=True)
    ]
    setting = page.locator(".fix code").first
    assert setting.inner_text() == "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
    assert setting.bounding_box()["height"] < 40

    page.click("#findings .more >> nth=-1")
    bare = next(at for at, it in enumerate(oom.report()["findings"]) if not it["evidence"])
    page.locator(".finding .title").nth(bare).click()
    assert "Evidence" not in page.inner_text(".finding.chosen")


def test_the_failure_is_a_moment_of_its_own(show, oom):
    page, (failure,) = show(oom.log), findings(oom.report(), "out_of_memory")
    held = failure["metrics"]["parts"]["tensors"] + failure["metrics"]["parts"]["outside_pool"]
    tops = page.locator("#timeline canvas").evaluate(TOPS, "--critical")
    line = max(x for x, top in enumerate(tops) if top and top <= 17)
    box = page.locator("#timeline canvas").bounding_box()
    for choose in (
        lambda: page.mouse.click(box["x"] + line - 3, box["y"] + 150),
        lambda: page.click("text=Go to the failure"),
        lambda: page.press("#timeline canvas", "f"),
    ):
        choose()
        assert page.inner_text("#moment h2").startswith("Alive at the failure")
        assert exact(page, "moment") == sum(column(page, "moment", "Bytes")) == held
        assert f"step {failure['metrics']['step']}" in page.inner_text("#moment h2")
        page.click("text=Go to the peak")

    paint = "all => all.map(it => getComputedStyle(it).backgroundColor)"
    before = page.locator(".tensor").evaluate_all(paint)
    page.click(".finding .title")
    assert page.locator(".tensor").evaluate_all(paint) == before
    assert page.locator(".tensor.lit").count() > 0


def test_each_rank_has_its_own_kernels_findings_and_share(show, ranks):
    page = show(ranks)
    for rank in (0, 1):
        page.select_option("select", index=rank)
        own = report_json(ranks, "--rank", rank)
        assert page.inner_text("#kernels h2") == f"Kernels of rank {rank}"
        assert sum(column(page, "kernels", "Launches")) == own["summary"]["launches"]
        mine = words(" ".join(page.locator(".finding:not(.elsewhere)").all_inner_texts()))
        assert all(words(leak["title"]) in mine for leak in findings(own, "leak"))
        assert all(
            words(it) in mine
            for it in re.findall(SAVINGS, report_text(ranks, "--rank", rank, "--only", "leak"))
        )
        assert ("not on rank 0" in page.inner_text("#findings")) == (rank == 0)
        assert "Grade of the whole run" in page.inner_text("#verdict")


def chart_tip(page, share):
    page.mouse.move(*point(page, share))
    names, sizes = (page.locator(f".tooltip {it}").all_inner_texts() for it in ("dt", "dd"))
    return dict(zip(names, sizes, strict=True))


def test_a_finding_highlights_only_its_own_blocks_and_leaves_the_categories_whole(show, leak):
    page = show(leak.log)
    page.click("#timeline >> text=By category")
    before = chart_tip(page, 0.8)
    page.click(".finding .title")
    after = chart_tip(page, 0.8)
    assert after.pop("highlighted") and after == before


def test_a_site_with_one_unused_block_among_many_has_only_that_highlighted(show):
    records = list(logs.steps(300))
    first = {"e": "alloc", "t": 1, "stack": 1, "ptr": hex(99 << 32), "size": 8 * MIB}
    at = next(at for at, record in enumerate(records) if "t" in record)
    records.insert(at, first)
    log = logs.write_log(new_folder() / "run.ndjson", records, pid=7)
    page = show(log, "--only", "unused_allocation")
    page.click(".finding .title")
    assert {chart_tip(page, share / 10)["highlighted"] for share in range(1, 10)} == {"8.00 MiB"}


def test_the_flame_graph_has_no_leaks_where_batches_only_get_longer(show, longer_batches):
    assert findings(longer_batches.report(), "growth_trend")
    assert "Leaks" not in show(longer_batches.log).inner_text("#flame .tools")


def test_a_search_finds_hidden_frames_and_no_folder(show, leak):
    page = show(leak.log)
    page.fill("[type=search]", "Adam")
    assert "in hidden library frames" in page.inner_text("#flame .tools")
    assert "step()" in leak_source(page.inner_text("#flame .match >> nth=0"))
    page.fill("[type=search]", "workloads")
    assert "No match" in page.inner_text("#flame .tools")


def leak_source(label):
    number = int(re.search(r":(\d+)", label)[1])
    return (WORKLOADS / "leak_loss_list.py").read_text().splitlines()[number - 1]


def test_a_diff_has_every_finding_and_lines_its_runs_up_by_step(show, leak, idle):
    page, diff = show("diff", idle.log, leak.log), report_json("diff", idle.log, leak.log)
    for button in page.locator(".thirds .more").element_handles():
        button.click()
    assert page.locator(".thirds .finding").count() == sum(map(len, diff["findings"].values()))
    assert page.inner_text("#comparison h2") == "Peak in use, by step"
    tops = page.locator("#comparison canvas").evaluate(TOPS, "--c0")
    rises = [top for top in tops[80:] if top]
    assert len(rises) > len(tops) / 2
    assert len(set(rises)) >= 6 and rises[0] > rises[len(rises) // 2] > rises[-1]


def test_totals_say_what_they_are(show, ranks):
    page = show(ranks)
    assert "in all" in page.inner_text("#growth")
    devices = sorted(report_json(ranks)["devices"], key=lambda it: -it["peak_in_use_bytes"])
    assert column(page, "devices", "From the driver at the end") == [
        it["live_bytes"] for it in devices
    ]


def test_phases_categories_layers_shapes_and_forecasts_are_shown(show, demand):
    page, report = show(demand.log), demand.report()
    [device], failure = report["devices"], report["findings"][0]
    assert "Training" in tips(page, 0.7)
    assert device["categories"][0]["category"] in page.inner_text("#categories .key >> nth=0")
    assert "[32768, 1024] float32" in page.inner_text("#moment").replace("*", "32768")
    levers = page.inner_text(".forecasts")
    assert len(failure["forecasts"]) > 1 and all(
        it["lever"] in levers for it in failure["forecasts"]
    )

    [by_layer] = report_json("show", "layers", demand.log)["devices"]
    assert page.locator("#layers button").count() - 1 == sum(
        it["bytes"] > 0 for it in by_layer["layers"]
    )
    page.hover(".tensor")
    assert "float32" in page.inner_text(".tooltip")


def test_a_holder_is_named_on_the_first_screen(show):
    run = trace_torch(
        HERE / "too_large.py", env={"RIG_CAPACITY_MB": 1800, "MEMTRACE_HOLDERS": 1}, status=1
    )
    path = run.report()["findings"][0]["held_by"][0]["path"]
    assert f"held by {path}" in show(run.log).inner_text(".finding >> nth=0")


def test_each_pool_of_a_device_has_a_map(show):
    records = [{"e": "pool", "id": 1, "framework": "cupy"}]
    for pool, size in enumerate((4 * MIB, 6 * MIB)):
        block = {"t": pool + 1, "ptr": hex(pool + 1 << 32)}
        records += [
            {"e": "alloc", **block, "size": 8 * MIB},
            {"e": "tensor", **block, "size": size, "pool": pool},
        ]
    page = show(logs.write_log(new_folder() / "run.ndjson", records, pid=7))
    assert [it.split("'")[0] for it in page.locator(".pool h2").all_inner_texts()] == [
        "CuPy",
        "PyTorch",
    ]


def test_a_killed_run_has_its_peak_and_no_grade(show):
    job = start(compile_c(HERE / "on_request.c"), traced=True, stdin=subprocess.PIPE)
    job.wait_for("ready")
    job.kill()
    page = show(job.log)
    assert "Incomplete" in page.inner_text("#verdict") and "killed" in page.inner_text("#gaps")
    assert exact(page, "peak") == sum(column(page, "moment", "Bytes")) == 100 * MIB


def test_a_survived_failure_is_a_moment_even_where_the_series_is_thinned(show):
    records = list(logs.steps(3200))
    at = [at for at, it in enumerate(records) if it["e"] == "alloc"][20 * 1000 + 6]
    records.insert(
        at + 1, {"e": "alloc", "t": records[at]["t"] + 1, "stack": 21, "size": 1 << 40, "status": 2}
    )
    page = show(logs.write_log(new_folder() / "run.ndjson", records, pid=7))
    page.click("text=Go to the failure")
    assert exact(page, "moment") == sum(column(page, "moment", "Bytes")) == 7 * MIB
    assert "step 1001" in page.inner_text("#moment h2")


def test_a_merged_report_has_each_ranks_lines_and_says_whose_figures_it_gives(show, ranks):
    saved = [new_folder() / "report.json" for _ in range(2)]
    for rank, path in enumerate(saved):
        path.write_text(json.dumps(report_json(ranks, "--rank", rank)))
    page = show("merge", *saved)
    page.select_option("select", index=0)
    [device] = json.loads(saved[0].read_text())["devices"]
    assert column(page, "moment", "Bytes") == [line["bytes"] for line in device["lines"]]
    assert "the figures of rank 1" in page.inner_text("#findings")
    assert page.inner_text("#kernels h2") == "Kernels of all processes"


def test_an_unknown_site_is_explained_where_it_is_listed(show):
    program = """
import torch
early = torch.empty(64 << 20, device="cuda")
torch.cuda.memory._record_memory_history()
late = torch.empty(1 << 20, device="cuda")
torch.cuda.memory._dump_snapshot("dump.pickle")
"""
    page = show(trace_torch("-c", program).folder / "dump.pickle")
    assert "keeps stacks only from the call" in page.inner_text("#moment")
