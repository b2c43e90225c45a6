"""Programs that bind names in unusual ways get what they would without the shim, and are traced."""

import sys

import pytest

from hooks.checks import MIB, SOURCES, assert_equals_ledger, fields
from support import (
    PROGRAMS,
    analyze,
    compile_c,
    compile_hip,
    conda_prefix,
    cuda_toolkit,
    findings,
    pip_target,
    portable_libgcc,
    real_driver,
    require,
    run,
    simulator,
    trace,
)

BINDING = PROGRAMS / "binding"


def same_as_alone(*command, env=None, **options):
    env = {"MEMTRACE_QUIET": 1, **(env or {})}
    plain, traced = (how(*command, env=env, timeout=60, **options) for how in (run, trace))
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    return traced


def sizes(traced):
    return [size for (size,) in fields(traced, "alloc", size=0)] if traced.logs else []


@pytest.mark.parametrize("flags", [[], ["-fno-pic", "-no-pie"]], ids=["got", "copy"])
def test_a_linked_librarys_variables_may_have_the_drivers_names(flags):
    library = compile_c(BINDING / "variables.c", "-DLIB", "-shared", "-Wl,-z,relro,-z,now")
    traced = same_as_alone(compile_c(BINDING / "variables.c", *flags, library))
    assert (traced.stdout, sizes(traced)) == ("77\n", [1001, 2000])


def test_so_may_those_of_a_program_that_is_built_for_gprof():
    library = compile_c(BINDING / "variables.c", "-DLIB", "-DNO_CONSTRUCTOR", "-shared")
    assert sizes(same_as_alone(compile_c(BINDING / "variables.c", "-pg", library))) == [1001, 2000]


@pytest.mark.parametrize("scope", ["local", "global"])
def test_so_may_those_of_a_library_that_is_opened_later(scope):
    library = compile_c(BINDING / "variables.c", "-DLIB", "-shared")
    assert sizes(same_as_alone(compile_c(SOURCES / "load_libraries.c"), scope, library)) == [1001]


@pytest.mark.parametrize("has_driver", [False, True])
@pytest.mark.parametrize("shared", [False, True])
def test_a_weak_reference_is_null_unless_a_library_has_the_function(shared, has_driver):
    source = BINDING / "weak_references.c"
    command = [compile_c(source)]
    if shared:
        command = [compile_c(SOURCES / "load_libraries.c"), compile_c(source, "-shared")]
    traced = same_as_alone(*command, preload=[simulator() / "libcuda.so.1"] * has_driver)
    assert traced.stdout.startswith("0\nGPU 0\n" if has_driver else "0\nCPU 0\n")
    assert sizes(traced) == [1001] * has_driver


@pytest.mark.parametrize("when", ["now", "lazy"])
@pytest.mark.parametrize(
    ("flags", "static"),
    [
        (["-DDRIVER"], False),
        (["-DDRIVER", "-fno-plt", "-Wl,-z,relro,-z,now"], False),
        (["-DDRIVER", "-DBARE", "-nostartfiles"], False),
        ([], False),
        ([], True),
    ],
    ids=["driver", "read-only", "no-start-up-code", "runtime", "static-runtime"],
)
def test_a_plugin_opened_with_deepbind_is_traced(flags, static, when):
    plugin = compile_c(BINDING / "leaky_plugin.c", "-shared", *flags, static=static)
    traced = same_as_alone(compile_c(BINDING / "plugin_host.c"), plugin, when)
    report = assert_equals_ledger(traced)
    assert sizes(traced).count(64 * MIB) >= 20
    assert "step" in [frame["function"] for frame in findings(report, "leak")[0]["stack"]]
    assert "driver calls" not in {gap["what"] for gap in report["not_measured"]}


@pytest.mark.parametrize("fetch", ["by_handle", "by_order", "by_the_driver"])
def test_a_front_library_may_fetch_its_own_name_and_each_call_counts_once(fetch):
    front = compile_c(BINDING / "front.c", "-shared", f"-DFETCH={fetch}")
    traced = same_as_alone(compile_c(BINDING / "front.c", front))
    assert (traced.stdout, sizes(traced)) == ("front\n" * 2, [1001, 2000])
    assert_equals_ledger(traced)


LOOKS_UP = """
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
int step(void) {
    CUresult (*allocate)(CUdeviceptr *, size_t) = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
    return cuInit(0) || allocate(&(CUdeviceptr){0}, 1001);
}
"""


def test_its_lookups_find_its_own_driver_before_the_hosts_variable(tmp_path):
    variable = tmp_path / "variable.c"
    variable.write_text("void *cuMemAlloc_v2;")
    host = compile_c(BINDING / "plugin_host.c", variable, "-rdynamic")
    assert sizes(same_as_alone(host, compile_c(LOOKS_UP, "-shared"), "now")).count(1001) == 20


@pytest.mark.parametrize("flags", [[], ["-nostartfiles"]])
def test_a_lookup_survives_another_threads_unloads(flags):
    kept = compile_c(BINDING / "leaky_plugin.c", "-shared", "-DDRIVER", "-DBARE", *flags)
    passing = compile_c("int nothing;", "-shared")
    program = compile_c(BINDING / "lookups_beside_unloads.c")
    for _ in range(4):
        assert trace(program, kept, passing, timeout=60).stdout == ""


def test_no_lock_stays_held_when_a_signal_handler_jumps_away():
    source = BINDING / "jumps_at_any_moment.c"
    program = compile_c(source, compile_c(source, "-DLIB", "-shared"))
    for microseconds in range(10, 400, 15):
        assert sizes(trace(program, microseconds, gpu=False, timeout=30))


def test_each_of_two_copies_of_hip_is_asked_only_about_its_own_calls():
    source = BINDING / "hip_device.c"
    libraries = [compile_hip(source, "-shared", hip=hip, name=f"libhip{hip}.so") for hip in (6, 5)]
    traced = same_as_alone(compile_c(SOURCES / "load_libraries.c"), *libraries, *libraries)
    assert fields(traced, "alloc", size=0, dev=0) == [(6000, 0), (5000, 1)] * 2


@pytest.mark.parametrize("version", ["2.34", "2.39"])
def test_the_loaders_tables_are_understood_in_other_versions_of_glibc(version):
    require("versions")
    [libraries] = conda_prefix(f"sysroot_linux-64={version}", deps=False).glob("*/sysroot/lib64")
    path = f"{libraries}:{portable_libgcc().parent}:{simulator()}"
    loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", path]
    plugin = compile_c(BINDING / "leaky_plugin.c", "-shared")
    host = compile_c(BINDING / "plugin_host.c")
    report = assert_equals_ledger(same_as_alone(*loader, host, plugin, "lazy"))
    assert report["summary"]["allocations"] == 23


def test_a_plugin_in_another_namespace_is_named_and_fails_the_gate():
    plugin = compile_c(BINDING / "leaky_plugin.c", "-shared")
    host = compile_c(BINDING / "plugin_host.c")
    traced = same_as_alone(host, plugin, "dlmopen", env={"RIG_LEDGER": None})
    assert traced.report()["summary"]["complete"] is False
    assert "libleaky_plugin.so was opened with dlmopen" in " ".join(traced.text().split())
    analyze(traced.log, "--max-peak", "100M", status=1)


@pytest.mark.parametrize(
    ("modes", "is_seen"), [(None, True), ("reloc", True), ("reloc,bistro", False)]
)
def test_ucx_and_the_shim_both_hook_nvidias_own_driver(modes, is_seen):
    ucx = pip_target("libucx-cu13==1.22.0") / "libucx"
    link = [f"-L{ucx}/lib", f"-Wl,-rpath-link,{ucx}/lib", "-lucm", "-Wl,--no-as-needed", "-lucs"]
    program = compile_c(BINDING / "ucx_hooks.c", f"-I{ucx}/include", *link)
    folders = [real_driver(), ucx / "lib", ucx / "lib/ucx", cuda_toolkit() / "lib"]
    env = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "UCX_MEM_CUDA_HOOK_MODE": modes}
    traced = same_as_alone(program, env=env, gpu=False)
    assert traced.stdout.startswith("status 0\nUCX saw 0x1000\n")
    assert len(traced.logs) == is_seen
    if is_seen:
        assert fields(traced, "free", ptr="") == [("0x1000",)]


def test_ctypes_does_not_hang_beside_threadpoolctl():
    env = {"PYTHONPATH": pip_target("threadpoolctl==3.6.0")}
    script = BINDING / "threadpoolctl_beside_ctypes.py"
    assert_equals_ledger(trace(sys.executable, script, env=env, timeout=60))
