"""Generated code and installed packages are known wherever they lie."""

import shutil

import pytest

from support import analyze, findings, new_folder, report_json, simulator, torch_python, trace_torch
from support.vendors import triton_env

COMPILED = """
import torch
fast, kept = torch.compile(lambda x: (x * 2).sin()), []
x = torch.ones(1 << 22, device="cuda")
for _ in range(20):
    kept.append(fast(x))
"""
PACKAGE = """
import torch
def make():
    return torch.ones(1 << 22, device="cuda")
"""
USER = """
from shop.tensors import make
kept = []
for _ in range(20):
    kept.append(make())
"""


def test_inductors_and_tritons_code_is_no_site_wherever_it_is_kept():
    folder = new_folder()
    script = folder / "train.py"
    script.write_text(COMPILED)
    caches = {"TORCHINDUCTOR_CACHE_DIR": folder / "a", "TRITON_CACHE_DIR": folder / "b"}

    report = trace_torch(
        script, env=triton_env(simulator(torch_python()), folder) | caches
    ).report()

    holder = report["devices"][0]["holders"][0]
    assert (holder["site"]["label"], holder["tensor"]["shape"]) == (
        "train.py:3 in <lambda>",
        [1 << 22],
    )
    frames = [frame for finding in report["findings"] for frame in finding["stack"]]
    assert "<string>" in {frame["file"] for frame in frames}
    assert {frame["file"] for frame in frames if frame["origin"] == "user"} == {str(script)}


@pytest.fixture(scope="module")
def beside_a_package():
    """As after `pip install --target .`, with the user's script in the same folder."""
    folder = new_folder()
    for name, text in {
        "shop/__init__.py": "",
        "shop/tensors.py": PACKAGE,
        "shop-1.0.dist-info/RECORD": "shop/__init__.py,sha256=,0\r\nshop/tensors.py,sha256=,9\r\n",
        "train.py": USER,
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder, trace_torch(folder / "train.py")


def assert_is_the_packages(report):
    [leak] = findings(report, "leak")
    assert leak["site"]["label"] == "shop/tensors.py:4 in make"
    assert leak["site"]["called_from"]["line"] == 5


@pytest.mark.parametrize(
    ("depth", "functions"), [(1, ["<module>"]), (2, ["make", "<module>"])], ids=["1", "2"]
)
def test_a_short_stack_keeps_the_users_frame(beside_a_package, depth, functions):
    [leak] = findings(beside_a_package[1].report("--max-stack-depth", depth), "leak")
    assert [frame["function"] for frame in leak["stack"]] == functions


def test_a_package_is_known_by_its_record_even_on_another_machine(beside_a_package):
    folder, run = beside_a_package
    assert_is_the_packages(run.report())
    copy = new_folder() / "copy.ndjson"
    analyze("symbolize", run.log, "-o", copy)

    shutil.move(folder / "shop-1.0.dist-info", folder / "gone")
    try:
        assert_is_the_packages(report_json(copy))
    finally:
        shutil.move(folder / "gone", folder / "shop-1.0.dist-info")


def test_python_frames_come_before_the_dispatchers(run_case):
    log = run_case("other/modules.py", "leak_and_fail").log
    [leak] = findings(report_json(log, "--max-stack-depth", 8), "leak")
    assert [frame["language"] for frame in leak["stack"]] == ["python"] * 8
