"""`top`, in a real pseudo-terminal and without one."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pytest

from see import logs
from see.logs import MIB
from support import (
    PROGRAMS,
    TESTS,
    analyze,
    analyzer,
    compile_c,
    findings,
    new_folder,
    pip_target,
    report_json,
    start,
    trace,
    trace_torch,
)

LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"


class Terminal:
    """Runs `top` in a pseudo-terminal, and emulates the screen."""

    def __init__(self, log):
        sys.path.append(str(pip_target("pyte==0.8.2", deps=True)))
        import pyte

        self.screen = pyte.Screen(100, 30)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        self.keyboard, self.line = pty.openpty()
        self.resize(100, 30)
        self.settings = termios.tcgetattr(self.line)
        self.process = subprocess.Popen(
            [analyzer(), "top", log, "--interval", "50ms"],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.line),
            env={**os.environ, "TERM": "xterm-256color"},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def read_until(self, is_done):
        deadline = time.monotonic() + 30
        while not is_done():
            assert time.monotonic() < deadline, "\n".join(self.screen.display)
            if select.select([self.keyboard], [], [], 0.1)[0]:
                self.raw += (data := os.read(self.keyboard, 1 << 16))
                self.stream.feed(data)

    def expect(self, *texts):
        self.read_until(lambda: all(text in "\n".join(self.screen.display) for text in texts))

    def expect_restored(self):
        self.read_until(lambda: LEAVE_ALTERNATE_SCREEN in self.raw)
        assert self.process.wait(30) == 0
        assert termios.tcgetattr(self.line) == self.settings


@pytest.fixture
def terminal():
    opened = []
    yield lambda log: opened.append(Terminal(log)) or opened[-1]
    for one in opened:
        one.process.kill()
        one.process.wait()


@pytest.mark.parametrize("ending", ["finished", "killed or crashed"])
def test_it_follows_a_running_program_to_its_end(terminal, ending):
    program = compile_c(TESTS / "see/programs/on_request.c")
    job = start(program, traced=True, stdin=subprocess.PIPE)
    try:
        job.wait_for("ready")
        top = terminal(job.log)
        top.expect("running", "In use 100 MiB", "Too early")
        for steps in (10, 20):
            os.write(job.process.stdin.fileno(), b"\n")
            left = (8192 - 100 - 20) // 4 - steps
            top.expect(f"{steps} steps", f"In use {100 + 4 * steps} MiB", f"in {left:,} steps")
        top.expect("4.00 MiB a step   80.0 MiB       20  on_request.c:14 in main")
        assert report_json("top", job.log)["devices"][0]["state"] == "running"
        job.process.stdin.close() if ending == "finished" else job.kill()
        top.expect(ending)
    finally:
        job.kill()
    os.write(top.keyboard, b"q") if ending == "finished" else top.process.send_signal(
        signal.SIGTERM
    )
    top.expect_restored()


def test_keys_choose_a_rank_and_names_cannot_drive_the_terminal(terminal):
    top = terminal(logs.ranks(new_folder(), 3))
    top.expect("rank 2, device 0", "peak 20.0 MiB")
    os.write(top.keyboard, b"\x1b[B")
    top.expect("peak 797 MiB")
    top.resize(160, 40)
    top.read_until(lambda: any("Largest" in row and "Fastest" in row for row in top.screen.display))
    top.expect("\\u{1b}[31m")
    os.write(top.keyboard, b"\x03")
    top.expect_restored()


def test_without_a_terminal_it_prints_one_frame_that_agrees_with_the_report(leak):
    report = leak.report()
    (device,), (frame,) = report["devices"], report_json("top", leak.log)["devices"]
    for figure in ("peak_bytes", "live_bytes", "peak_in_use_bytes"):
        assert frame[figure] == device[figure]
    assert frame["in_use_bytes"] == device["pool"]["allocated_bytes"]
    [leak_found] = findings(report, "leak")
    assert frame["growing"][0]["site"] == leak_found["site"]["label"]
    pace = sum(it["bytes_per_step"] for it in frame["growing"])
    assert pace == pytest.approx(leak_found["metrics"]["bytes_per_step"], abs=4096)
    steps_left = leak_found["metrics"]["steps_until_oom"]
    assert frame["steps_until_oom"] == pytest.approx(steps_left, rel=0.02)

    text = analyze("top", leak.log).stdout
    assert leak_found["site"]["label"] in text and "out of memory in" in text and "\x1b" not in text


def test_a_folded_log_gives_the_whole_runs_peak_and_the_present_pace():
    job = trace(compile_c(PROGRAMS / "long_job.c"), 1000, "exit", env={"MEMTRACE_MAX_SIZE": "1M"})
    (frame,) = report_json("top", job.log)["devices"]
    assert (frame["peak_bytes"], frame["live_bytes"]) == (job.ledger["peak_bytes"], 1000 * MIB / 64)
    assert (frame["steps"], frame["bytes_per_step"]) == (1000, MIB / 64)


def test_a_log_that_cannot_be_read_is_an_error():
    assert "missing.ndjson" in analyze("top", new_folder() / "missing.ndjson", status=2).stderr


def test_it_gives_the_phase_and_no_growth_where_the_report_has_none():
    """A buffer that gets longer with each token is the answer, and no leak."""
    program = """
import torch
model = torch.nn.Linear(1024, 1024).cuda()
@torch.no_grad()
def generate(tokens):
    for _ in range(60):
        tokens = torch.cat([tokens, model(tokens[-256:])])
generate(torch.ones(256, 1024, device="cuda"))
"""
    job = trace_torch("-c", program)
    (frame,), (device,) = report_json("top", job.log)["devices"], job.report()["devices"]
    assert (device["growth_bytes"], frame["growing"], frame["phase"]) == (0, [], "generation")
    assert "in generation" in analyze("top", job.log).stdout
