"""`record` must be invisible to the command, and sample every source that is there."""

import os
import pty
import signal
import sys
from pathlib import Path

import pytest

from device.helpers import MIB, not_measured, program, record, show
from support import analyzer, compile_c, shim, simulator, start, until


def samples(run, kind):
    [file] = run.folder.glob("*.samples-*.ndjson")
    return [line for line in run.records(file) if line["e"] == kind]


@pytest.mark.parametrize(
    ("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", -signal.SIGKILL)]
)
def test_the_commands_status_is_records(script, status):
    assert record("sh", "-c", script, status=None).status == status


def test_a_command_that_cannot_start_gives_the_shells_status_and_leaves_nothing():
    run = record("no-such-command", status=127)
    assert "no-such-command" in run.stderr and list(run.folder.iterdir()) == []
    record("/", status=126)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(send):
    script = """if True:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
        print("ready", flush=True)
        signal.sigwait([signal.SIGRTMIN])
        print("again" if signal.sigtimedwait([signal.SIGRTMIN], 0.3) else "once")
    """
    run = start(analyzer(), "record", "--", sys.executable, "-c", script)
    until(lambda: "ready" in run.stdout)
    send(run.process.pid, signal.SIGRTMIN)
    assert run.wait().stdout.split() == ["ready", "once"]


def test_the_command_has_the_terminal_and_no_child_or_file_of_ours():
    script = """if True:
        import os
        files = len(os.listdir("/proc/self/fd")) - 1
        try:
            os.wait()
        except ChildProcessError:
            print(os.isatty(0), input(), files)
    """
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed\n")
    assert record(sys.executable, "-c", script, stdin=terminal).stdout == "True typed 3\n"


INHERITED = """
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
int main(int argc, char **argv) {
    int flags[] = {fcntl(0, F_GETFD), fcntl(1, F_GETFD), fcntl(2, F_GETFD)};
    FILE *status = fopen("/proc/self/status", "r"), *out = fopen(argv[1], "w");
    fprintf(out, "%d %d %d\\n", flags[0], flags[1], flags[2]);
    for (char line[4096]; fgets(line, sizeof line, status);)
        if (strstr(line, "Pnd:") || strstr(line, "SigBlk:") || strstr(line, "SigIgn:"))
            fputs(line, out);
}
"""


@pytest.mark.parametrize(
    "setup",
    [
        "signal(SIGPIPE, SIG_DFL)",
        "signal(SIGPIPE, SIG_IGN)",
        "[signal(it, SIG_IGN) for it in (SIGCHLD, SIGSEGV, SIGBUS, SIGHUP)]",
        "signal(SIGPIPE, SIG_DFL); pthread_sigmask(SIG_BLOCK, [SIGCHLD, SIGPIPE, SIGUSR1])",
        "pthread_sigmask(SIG_BLOCK, [SIGCHLD]); os.kill(os.getpid(), SIGCHLD)",
        "signal(SIGPIPE, SIG_DFL); os.close(0)",
        "os.closerange(0, 3)",
    ],
)
def test_the_command_inherits_the_signals_and_streams_that_record_did(setup, tmp_path):
    script = f"import os, sys; from signal import *; {setup}; os.execv(sys.argv[1], sys.argv[1:])"
    seen = []
    for name, wrapper in [("alone", []), ("recorded", [analyzer(), "record", "--"])]:
        start(sys.executable, "-c", script, *wrapper, compile_c(INHERITED), tmp_path / name).wait()
        seen.append((tmp_path / name).read_text())
    assert seen[0] == seen[1]


def test_an_existing_preload_stays_first():
    other = compile_c("int unused;", "-shared")
    for preload in ([other], [other, shim()]):
        run = record("sh", "-c", "echo $LD_PRELOAD", preload=preload)
        assert [Path(path).resolve() for path in run.stdout.strip().split(":")] == [
            other.resolve(),
            shim().resolve(),
        ]


def test_the_sampler_ends_with_the_command():
    run = record("true")

    def processes_in_folder():
        for process in Path("/proc").glob("[0-9]*"):
            try:
                yield (process / "cwd").readlink() == run.folder.resolve()
            except OSError:
                yield False

    until(lambda: not any(processes_in_folder()))
    assert samples(run, "host_sample")[0]["total"] > 0


def test_nvml_and_the_host_are_sampled(tmp_path):
    log = tmp_path / "out.ndjson"
    env = {"RIG_STATE": tmp_path / "state"}
    record(program("habits.c", "cuda"), "steady", options=["-o", log], env=env)
    view = show("hotspots", log)
    [card], [host] = [device["card"] for device in view["devices"]], view["hosts"]
    assert card["used_bytes"]["peak"] == 508 * MIB
    assert all(card[gauge]["peak"] > 0 for gauge in ("watts", "celsius", "clock_mhz"))
    assert card["busy_percent"] and host["busy_percent"]
    assert MIB < host["resident_bytes"]["peak"] < host["total_bytes"]


def test_amds_files_are_sampled(tmp_path):
    card = "devices/0000:c3:00.0"
    files = {
        f"{card}/mem_info_vram_total": 8192 * MIB,
        f"{card}/mem_info_vram_used": 700 * MIB,
        f"{card}/gpu_busy_percent": 93,
        f"{card}/hwmon/hwmon4/power1_input": 250_000_000,
        f"{card}/hwmon/hwmon4/temp2_input": 61_000,
        f"{card}/hwmon/hwmon4/freq1_input": 2_100_000_000,
        "class/kfd/kfd/topology/nodes/0/gpu_id": 0,
        "class/kfd/kfd/topology/nodes/0/properties": "location_id 0\ndomain 0",
        "class/kfd/kfd/topology/nodes/1/gpu_id": 5150,
        "class/kfd/kfd/topology/nodes/1/properties": f"location_id {0xC300}\ndomain 0",
        "class/kfd/kfd/proc/77/vram_5150": 600 * MIB,
        "class/kfd/kfd/proc/78/vram_5150": 0,
    }
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    for node in ("card1", "renderD128"):
        (tmp_path / "class/drm" / node).mkdir(parents=True)
        (tmp_path / "class/drm" / node / "device").symlink_to(tmp_path / card)

    run = record("true", options=["--sysfs", tmp_path, "--interval", "1m"], gpu=False)
    [sample] = [one for one in samples(run, "device_sample") if one["pci"] == "0000:c3:00.0"]
    del sample["t"], sample["e"], sample["pci"]
    assert sample == {
        "used": 700 * MIB,
        "total": 8192 * MIB,
        "processes": [[77, 600 * MIB]],
        "busy_percent": 93,
        "milliwatts": 250_000,
        "celsius": 61,
        "clock_mhz": 2100,
    }


def test_a_missing_source_is_a_note(tmp_path):
    broken = compile_c("int nvmlInit_v2(void) { return 9; }", "-shared", name="libnvidia-ml.so.1")
    exe = program("habits.c", "hip")
    run = record(
        exe,
        "pinned",
        options=["--sysfs", tmp_path],
        env={"LD_LIBRARY_PATH": f"{broken.parent}:{simulator()}"},
    )
    assert "NVML did not start (error 9)" in run.stderr
    report = run.report()
    assert "has no amdgpu card" in not_measured(report)
    assert report["summary"]["complete"] and report["summary"]["processes"] == 1
