"""`what-if` against PyTorch's real allocator. With `-s` it prints the errors of docs/what-if.md."""

import json
import re

import pytest

from pools.cases import PROGRAM, run_cases
from support import WORKLOADS, analyze, compile_c, report_json, run_torch, trace, trace_torch

NAMES = [
    "random_batches",
    "feature_cache",
    "decoding",
    "two_streams",
    "a_stream_that_lags",
    "graphs",
]
CARDS = [1400, 1700, 8192]
SETTINGS = [
    "expandable_segments:True",
    "max_split_size_mb:64",
    "roundup_power2_divisions:4",
    "garbage_collection_threshold:0.2,per_process_memory_fraction:0.5",
]


@pytest.fixture(scope="module")
def roomy():
    others = [f"{name}={conf}" for name in NAMES for conf in SETTINGS]
    cards = [f"feature_cache={conf}@{size}" for conf in ["", *SETTINGS[:3]] for size in CARDS]
    return run_cases(*NAMES, *others, *cards, capacity_mb=8192)


@pytest.mark.parametrize("name", NAMES)
def test_the_peak_is_predicted_from_a_run_with_default_settings(roomy, name):
    errors, peaks = [], set()
    for conf in ["", *SETTINGS]:
        real = roomy[f"{name}={conf}" if conf else name].stats
        answer = roomy[name].what_if("--alloc-conf", conf)
        assert answer["fits"] is True and not real["died"]
        peaks.add(real["reserved_bytes.all.peak"])
        errors.append(abs(answer["peak_reserved_bytes"] / real["reserved_bytes.all.peak"] - 1))
    print(f"\n| {name} |", " | ".join(f"{error:.1%}" for error in errors), "|")
    assert len(peaks) >= 3, "the settings must matter to this workload"
    assert errors[0] <= 0.02 and max(errors) <= 0.05


@pytest.mark.parametrize("name", ["a_mem_pool", "graph_trees", "a_stream_far_behind"])
def test_private_pools_and_frees_that_never_end_are_followed(name):
    other = f"{name}=roundup_power2_divisions:4"
    cases = run_cases(name, other, capacity_mb=8192)
    answer = cases[name].what_if("--alloc-conf", "roundup_power2_divisions:4")
    error = answer["peak_reserved_bytes"] / cases[other].stats["reserved_bytes.all.peak"] - 1
    print(f"\n| {name} | {answer['model_error']:.1%} | {abs(error):.1%} |")
    assert answer["model_error"] <= 0.02 and abs(error) <= 0.05


@pytest.mark.parametrize("conf", SETTINGS)
def test_a_run_recorded_with_other_settings_predicts_the_default(roomy, conf):
    answer = roomy[f"two_streams={conf}"].what_if("--alloc-conf", "")
    real = roomy["two_streams"].stats["reserved_bytes.all.peak"]
    assert answer["devices"][0]["recorded_alloc_conf"] == conf
    assert answer["model_error"] <= 0.02
    assert answer["peak_reserved_bytes"] == pytest.approx(real, rel=0.05)


def test_it_agrees_that_expandable_segments_save_the_fragmented_run(fragmented):
    conf = "expandable_segments:True"
    env = {"RIG_CAPACITY_MB": 1800, "PYTORCH_CUDA_ALLOC_CONF": conf}
    assert "finished" in run_torch(WORKLOADS / "fragment_oom.py", env=env).stdout
    assert report_json("what-if", fragmented.log, "--alloc-conf", conf)["fits"] is True

    ranked = report_json("what-if", fragmented.log)
    (device,) = ranked["devices"]
    assert ranked["fits"] is False and device["died"]
    assert device["recommended"] == device["scenarios"][0]["alloc_conf"] == conf
    assert "only its requests up to" in analyze("what-if", fragmented.log).stdout


def test_fits_and_retries_on_smaller_cards(roomy):
    verdicts = set()
    for conf in ["", *SETTINGS[:3]]:
        for size in CARDS:
            real = roomy[f"feature_cache={conf}@{size}"].stats
            answer = roomy["feature_cache=@8192"].what_if(
                "--alloc-conf", conf, "--capacity", f"{size}M"
            )
            assert answer["fits"] is not real["died"], (conf, size)
            assert answer["devices"][0]["retries"] == pytest.approx(
                real["num_alloc_retries"], abs=2
            )
            verdicts.add(answer["fits"])
    assert verdicts == {True, False}


def test_another_card(fragmented, roomy):
    assert report_json("what-if", fragmented.log, "--capacity", "4G")["fits"] is True
    small = roomy["feature_cache"].what_if("--capacity", "512M")
    assert small["fits"] is False and small["devices"][0]["failed_step"] > 1


def test_a_stretch_starts_from_the_recorded_layout(fragmented):
    answer = report_json("what-if", fragmented.log, "--from", "step:60")
    assert (answer["model_error"], answer["fits"]) == (0, False)


def test_a_log_over_its_budget_names_the_stretch_that_is_replayed():
    done = trace_torch(WORKLOADS / "clean_loop.py", env={"MEMTRACE_MAX_SIZE": "1M"})
    [stretch] = re.findall(r'lifetimes cover ([^"]+)', json.dumps(done.report()))
    assert "(step " in stretch
    said = " ".join(analyze("what-if", done.log).stdout.split())
    assert f"The replay covers only {stretch}." in said


def test_a_caught_failure_does_not_count_against_a_fit(tight):
    assert tight["finding_a_batch_size"].what_if()["fits"] is True


def test_a_limit_that_the_program_set_is_kept(tight):
    answer = tight["limited"].what_if()
    assert answer["fits"] is False and answer["model_error"] == 0


def test_a_model_that_cannot_reproduce_the_run_gives_no_verdict(roomy, tmp_path):
    # A log that hides its settings stands for an allocator whose rules the model does not know.
    log = roomy["feature_cache=expandable_segments:True"].log
    lines = log.read_text().splitlines(keepends=True)
    (tmp_path / "run.ndjson").write_text(
        "".join(x.replace("alloc_conf", "other_conf") for x in lines)
    )
    answer = report_json("what-if", tmp_path / "run.ndjson")
    assert answer["model_error"] > 0.05 and answer["fits"] is None
    assert answer["devices"][0]["recommended"] is None
    assert "PYTORCH_CUDA_ALLOC_CONF=" not in json.dumps(report_json(tmp_path / "run.ndjson"))


@pytest.mark.parametrize(
    ("more", "left_out"),
    [
        ("pinned_max_cached_size_mb:64,pinned_max_round_threshold_mb:8", None),
        ("pinned_free_catch_all:True,throw_on_cudamalloc_oom:True", None),
        (
            "expandable_segments_reserve_by_class:[a:0.5,b:8G]",
            "expandable_segments_reserve_by_class",
        ),
        ("from_a_later_version:[1:2,3:4]", "from_a_later_version"),
    ],
)
def test_a_newer_pytorchs_keys_leave_the_others_in_force(roomy, tmp_path, more, left_out):
    conf = "expandable_segments:True"
    log = tmp_path / "run.ndjson"
    log.write_text(roomy[f"feature_cache={conf}"].log.read_text().replace(conf, f"{more},{conf}"))
    answer = report_json("what-if", log)
    (device,) = answer["devices"]
    assert more in device["recorded_alloc_conf"]
    assert answer["model_error"] <= 0.02 and answer["fits"] is True
    said = re.findall(r"The model leaves out (\w+)", " ".join(device["notes"]))
    assert said == ([left_out] if left_out else [])


def test_bad_questions_are_refused(fragmented):
    misspelt = analyze("what-if", fragmented.log, "--alloc-conf", "max_split_mb:64", status=2)
    assert "did you mean max_split_size_mb?" in misspelt.stderr
    native = trace(compile_c(PROGRAM.with_name("driver.c")), "pages")
    assert "no tensors" in analyze("what-if", native.log, status=2).stderr
