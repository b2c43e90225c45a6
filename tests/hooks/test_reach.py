"""Every way that a program reaches a function."""

import pytest

from hooks import shim_source
from hooks.checks import SOURCES, assert_equals_ledger, fields, of_type, traced
from support import TESTS, compile_c, new_folder, real_driver, run, shim, simulator, trace

RUNTIME_CALLS = SOURCES / "runtime_calls.c"


def library(cuda):
    return compile_c(RUNTIME_CALLS, "-shared", cuda=cuda, name=f"libwork{cuda}.so")


def load(*words, **options):
    return trace(compile_c(SOURCES / "load_libraries.c"), *words, **options)


def sizes(traced_run):
    return [size for size, status in fields(traced_run, "alloc", size=0, status=0) if not status]


@pytest.mark.parametrize("options", [{"cuda": 11}, {"cuda": 12}, {"cuda": 13}, {"static": True}])
def test_a_runtime_call_is_one_event(options):
    result = trace(compile_c(RUNTIME_CALLS, **options))
    assert_equals_ledger(result)
    assert len(of_type(result, "alloc")) == 3
    assert of_type(result, "note") == []


def test_a_runtime_that_hides_its_driver_calls_is_still_seen():
    runtime = compile_c(SOURCES / "runtime_alone.c", "-shared")
    result = trace(compile_c(RUNTIME_CALLS, runtime), gpu=False)
    assert (result.stdout, sizes(result)) == ("99\n", [1001, 2000])
    assert fields(result, "copy", size=0) == [(100,), (50,)]
    assert "driver calls" in {gap["what"] for gap in result.report()["not_measured"]}


@pytest.mark.parametrize("scope", ["local", "global"])
def test_each_library_reaches_its_own_runtime(scope):
    result = load(scope, library(12), library(13), library(11), library(12))
    assert result.stdout.split()[:2] == ["12", "13"]
    assert sizes(result) == [1001, 2000] * 4
    assert_equals_ledger(result)


def test_two_copies_of_one_runtime_are_kept_apart():
    """As when a wheel bundles the runtime under another name."""
    folder = new_folder()
    for file in (simulator() / "libcudart.so.12", library(12)):
        renamed = file.read_bytes().replace(b"\0libcudart.so.12\0", b"\0libcudarX.so.12\0")
        (folder / file.name.replace("cudart", "cudarX")).write_bytes(renamed)
    env = {"LD_LIBRARY_PATH": f"{simulator()}:{folder}"}
    assert_equals_ledger(load(library(12), folder / "libwork12.so", env=env))


def test_a_library_that_is_unloaded_and_loaded_elsewhere():
    driver = [simulator() / "libcuda.so.1"]
    result = load("close", *[library(13)] * 5, preload=driver)
    assert sizes(result) == [1001, 2000] * 5
    assert_equals_ledger(result)


def test_dlsym_and_the_vendors_lookups():
    result = traced("lookups.c")
    assert sizes(result) == list(range(1, 14))
    assert of_type(result, "alloc")[3]["stream"] == "0x2"


@pytest.mark.parametrize(
    ("libraries", "driver"), [([], None), (["libcuda.so.1"], None), (["libcuda.so.1"], "12.2")]
)
def test_a_probe_finds_what_it_would_without_the_shim(libraries, driver):
    probe = compile_c(SOURCES / "probe.c")
    plain, result = (how(probe, *libraries, driver=driver) for how in (run, trace))
    assert ("cuMemAlloc_v2 found" in plain.stdout) == bool(libraries)
    assert (result.stdout, result.stderr, result.logs) == (plain.stdout, "", [])


@pytest.mark.parametrize("by_handle", [0, 1])
@pytest.mark.parametrize("first", ["shim", "other"])
def test_another_preloaded_library_still_sees_each_call(first, by_handle):
    other = compile_c(SOURCES / "other_tool.c", "-shared", f"-DBY_HANDLE={by_handle}")
    program = compile_c(SOURCES / "two_calls.c")
    result = run(program, preload=[shim(), other] if first == "shim" else [other, shim()])
    assert result.stdout == run(program, preload=[other]).stdout == "2 1\n"
    assert sizes(result) == [1, 2]


def test_a_library_with_only_the_older_hash_table():
    runtime = compile_c(SOURCES / "runtime_alone.c", "-shared", "-Wl,--hash-style=sysv")
    assert sizes(trace(compile_c(RUNTIME_CALLS, runtime), gpu=False)) == [1001, 2000]


def test_each_answer_of_nvidias_own_lookup_gets_the_right_wrapper():
    table = TESTS / "fake-gpu/proc-address-table.tsv"
    result = trace(compile_c(SOURCES / "real_lookups.c"), table, gpu=real_driver())
    answers = [line.split() for line in result.stdout.splitlines()]
    hooked = {function.name for function in shim_source.hooks()}
    assert len(answers) > 700
    assert [name for name, _, same in answers if same != "same"] == []
    wrapped = {name for name, owner, _ in answers if owner == shim().name}
    assert wrapped == {name for name, _, _ in answers} & hooked


def test_a_library_that_exports_the_drivers_names_is_not_taken_for_it():
    result = load(compile_c(SOURCES / "same_names.c", "-shared", "-Wl,-Bsymbolic"))
    assert (result.stdout, sizes(result)) == ("0\n", [1001])
    assert of_type(result, "device")[0]["name"]
