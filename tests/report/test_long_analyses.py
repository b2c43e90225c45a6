"""A long analysis shows its progress, and stops when nobody wants it."""

import gzip
import os
import pty
import re
import select
import signal
import subprocess
import termios

import pytest

from support import analyzer

HEADER = b'{"e":"header","format":"memtrace","version":1}\n'
# The spaces keep it from the fast reader.
SLOW_LINES = b'{"e": "launch"}\n' * (1 << 18)
CLOSED_PIPE = 128 + signal.SIGPIPE


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Each takes seconds, in the stage that it is named for."""
    reading, opening = (tmp_path_factory.mktemp("long") / "run.ndjson" for _ in range(2))
    with reading.open("wb") as log:
        log.writelines([HEADER, *[SLOW_LINES] * 64])
    opening.write_bytes(gzip.compress(HEADER) + gzip.compress(SLOW_LINES) * 2000)
    yield {"reading": reading, "opening": opening}
    reading.unlink()


@pytest.fixture
def analysis():
    started = []

    def start(*arguments, **streams):
        # A shell that starts the tests in the background has them ignore Ctrl-C.
        command = ["env", "--default-signal=INT", "TERM=xterm", analyzer(), *arguments]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.parametrize(
    ("stage", "shown"), [("reading", rb"reading .* [1-9]\d?% of 256"), ("opening", rb" opening")]
)
def test_a_terminal_shows_progress_until_ctrl_c(analysis, logs, stage, shown):
    screen, line = pty.openpty()
    termios.tcsetwinsize(line, (24, 100))
    process = analysis(logs[stage], stderr=line)
    seen = b""
    while not re.search(shown, seen):
        assert select.select([screen], [], [], 30)[0], seen
        seen += os.read(screen, 4096)

    process.send_signal(signal.SIGINT)

    assert (process.wait(), process.stdout.read()) == (-signal.SIGINT, b"")
    os.close(screen)
    os.close(line)


@pytest.mark.parametrize("stage", ["reading", "opening"])
def test_a_closed_pipe_ends_it_in_silence(analysis, logs, stage):
    process = analysis(logs[stage], stderr=subprocess.PIPE)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)

    process.stdout.close()

    assert (process.wait(), process.stderr.read()) == (CLOSED_PIPE, b"")


def test_a_closed_pipe_ends_the_wait_for_a_log_that_never_comes(analysis):
    process = analysis("-", stdin=subprocess.PIPE)
    process.stdout.close()
    assert process.wait(30) == CLOSED_PIPE


@pytest.mark.parametrize(
    "command", [[], ["show", "steps"], ["export", "--to", "perfetto"], ["symbolize"]]
)
def test_a_result_for_a_file_outlasts_a_closed_pipe(analysis, tmp_path, command):
    process = analysis(*command, "-", "-o", tmp_path / "result", stdin=subprocess.PIPE)
    process.stdout.close()
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)

    process.stdin.write(HEADER + b'{"e":"launch"}\n')
    process.stdin.close()

    assert process.wait(30) == 0
    assert (tmp_path / "result").stat().st_size > 0
