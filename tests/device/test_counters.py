"""The three views of Nsight Compute's exports. The reader's own cases are its unit tests."""

import pytest

from device.helpers import HERE, show, write_log
from support import analyze, report_json

RAW, DETAILS, SOURCE = (HERE / f"exports/{page}.csv" for page in ("raw", "details", "source"))


@pytest.fixture
def log(tmp_path):
    names = ["_Z4blurIfEvPT_i", "_Z4blurIdEvPT_i"]
    records = [{"e": "kernel", "id": n, "name": name} for n, name in enumerate(names, 1)]
    records += [{"e": "launch", "t": t, "kernel": 1 + (t > 7)} for t in range(1, 10)]
    return write_log(tmp_path / "run.ndjson", records, program="./demo")


def test_stalls_are_by_kernel_and_explained():
    text = analyze("show", "stalls", RAW).stdout
    assert text.index("gather(") < text.index("blur<float>")
    assert "90.0%  long_scoreboard  waiting for global" in text
    assert "75.0%  mio_throttle" in text


def test_samples_give_lines_and_efficiency():
    text = analyze("show", "samples", SOURCE).stdout
    assert "demo.cu:12  out[i] = pick(in, i);" in text
    assert "Warp efficiency 50.0%: threads of a warp diverge" in text
    assert "Memory efficiency 25.0% (1,200,000 sectors, 300,000 ideal)" in text


def test_counters_take_several_pages():
    gather, blur = show("counters", DETAILS, "--counters", RAW)["kernels"]
    assert (gather["duration_ns"], gather["memory_throughput_percent"]) == (1_250_500, 71.25)
    assert (blur["l1_hit_percent"], blur["bank_conflict_ways"]) == (50, 4)


def test_an_export_of_dram_metrics_alone_is_not_called_empty(tmp_path):
    rows = ['"ID","Kernel Name","dram__bytes_read.sum"', '"","","Mbyte"', '"0","blur","2.5"']
    (tmp_path / "dram.csv").write_text("\n".join(rows))

    text = analyze("show", "counters", tmp_path / "dram.csv").stdout

    assert "2.38 MiB" in text and "No hardware counters" not in text


def test_an_export_is_joined_to_the_runs_kernels(log):
    kernels = show("stalls", log, "--counters", RAW)["kernels"]
    assert [kernel["run"] and kernel["run"]["launches"] for kernel in kernels] == [None, 7]
    for joined in (show("hotspots", log, "--counters", RAW), report_json(log, "--counters", RAW)):
        single, double = joined["kernels"]
        assert single["counters"]["compute_throughput_percent"] == 75
        assert double.get("counters") is None


@pytest.mark.parametrize(
    ("view", "page"), [("stalls", "raw"), ("counters", "raw"), ("samples", "source")]
)
def test_an_empty_view_prints_the_commands_that_fill_it(log, view, page):
    text = analyze("show", view, log).stdout
    assert "-o profile ./demo" in text and f"--csv --page {page}" in text
    assert f"memtrace-analyze show {view} {log} --counters {view}.csv" in text


def test_the_wrong_page_names_the_right_one():
    assert "--page source" in analyze("show", "samples", RAW).stdout


def test_a_file_that_is_no_export_is_refused_by_name(tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    error = analyze("show", "stalls", tmp_path / "other.csv", status=2).stderr
    assert "other.csv" in error and "Nsight Compute" in error
