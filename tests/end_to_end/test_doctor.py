"""`memtrace-analyze doctor`, on the simulator and with no GPU."""

import json
import re
import shutil
import sys

from support import ROOT, analyzer, compile_c, cuda_toolkit, new_folder, run, shim
from support.cache import call


def doctor(*arguments, program=None, status=0, **options):
    """Each check's status and detail, by its name."""
    command = [program or analyzer(), "doctor", "--python", sys.executable, *arguments]
    done = run(*command, "--format", "json", status=status, **options)
    result = json.loads(done.stdout)
    assert result["works"] == (status == 0)
    assert list(done.folder.iterdir()) == []
    return {check["name"]: (check["status"], check["detail"]) for check in result["checks"]}


def not_ok(checks):
    return {name: status for name, (status, _) in checks.items() if status != "ok"}


def test_all_works_on_a_new_driver():
    checks = doctor(env={"MEMTRACE_IO": "map", "MEMTRACE_EVENTS": "memory"})
    assert not_ok(checks) == {}
    assert checks["driver"][1] == "CUDA 13.5"
    assert checks["work"][1] == "9 launches, graphs included, and 4 copies"
    assert "has its Python frames" in checks["Python"][1]
    assert {"kernel names", "argument layouts", "device time", "log folder"} < set(checks)


def test_an_old_driver_and_a_buffered_log_are_limits():
    checks = doctor(driver="12.2", env={"MEMTRACE_IO": "write"})
    limited = ["kernel names", "argument layouts", "log folder"]
    assert not_ok(checks) == dict.fromkeys(limited, "limited")


def test_with_no_device_it_says_so_and_checks_the_rest():
    no_device = {"env": {"RIG_DEVICES": 0}, "status": 1}
    checks = doctor(**no_device)
    assert not_ok(checks) == {"GPU": "absent"}
    assert list(checks) == ["shim", "driver", "GPU", "Python", "log folder"]
    assert "No GPU was found" in run(analyzer(), "doctor", **no_device).stdout


def test_with_no_driver_it_says_so():
    checks = doctor(gpu=False, env={"CUDA_VISIBLE_DEVICES": ""}, status=1)
    # A machine that has NVIDIA's driver installed gets as far as looking for a device.
    assert not_ok(checks) in ({"driver": "absent"}, {"GPU": "absent"})


def test_a_full_card_fails_with_the_drivers_error():
    checks = doctor(env={"RIG_CAPACITY_MB": 1}, status=1)
    assert checks["workload"] == ("failed", "allocating gave CUDA_ERROR_OUT_OF_MEMORY")


def test_a_missing_folder_fails_and_the_gpu_is_still_checked():
    checks = doctor("--folder", "missing", status=1)
    assert not_ok(checks) == {"log folder": "failed"}
    assert "memory" in checks


def analyzer_beside(library):
    folder = new_folder()
    if library:
        (folder / "libmemtrace.so").symlink_to(library)
    return shutil.copy(analyzer(), folder)


def test_a_shim_that_is_missing_or_records_nothing_fails():
    assert not_ok(doctor(program=analyzer_beside(None), status=1)) == {"shim": "failed"}
    idle = compile_c("int idle;", "-shared", name=shim().name)
    assert not_ok(doctor(program=analyzer_beside(idle), status=1)) == {"log": "failed"}


def test_nvidias_assembler_accepts_the_workloads_kernel(tmp_path):
    source = (ROOT / "analyzer/src/record/doctor/workload.rs").read_text()
    (tmp_path / "kernel.ptx").write_text(re.search(r'PTX: &CStr = c"(.*?)"', source, re.S)[1])
    call(
        cuda_toolkit() / "bin/ptxas",
        "-arch=sm_90",
        "kernel.ptx",
        "-o",
        "kernel.cubin",
        cwd=tmp_path,
    )
    assert b"memtrace_doctor" in (tmp_path / "kernel.cubin").read_bytes()
