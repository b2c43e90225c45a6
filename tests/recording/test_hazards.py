"""The traced program behaves as it does alone, and the log has every event that returned."""

import errno
import json
import shutil
import signal
import struct
from collections import Counter
from dataclasses import dataclass

import pytest

from support import PROGRAMS, Run, analyze, compile_c, new_folder, portable_libgcc, report_json, run

HAZARDS = PROGRAMS / "hazards"


@pytest.fixture(params=["map", "write"])
def io(request):
    return request.param


@dataclass
class Outcome:
    run: Run
    returned: Counter

    def records(self, *, torn=False):
        return [record for log in self.run.logs for record in self.run.records(log, torn=torn)]

    def logged(self, *, torn=False):
        return Counter(r["e"] for r in self.records(torn=torn) if r["e"] in ("alloc", "free"))

    def frames(self, size=1001):
        """For each distinct stack that allocated this size, the module of each frame."""
        records = self.records()
        modules = {r["id"]: r["path"].rsplit("/")[-1] for r in records if r["e"] == "module"}
        used = {r["stack"] for r in records if r["e"] == "alloc" and r["size"] == size}
        stacks = [r["frames"] for r in records if r["e"] == "stack" and r["id"] in used]
        named = [[modules.get(module) for module, _ in frames] for frames in stacks]
        return [[name for name in frames if name != "libcudart.so.13"] for frames in named]

    def warnings(self):
        return [line for line in self.run.stderr.splitlines() if "warning" in line]


def unharmed(name, *arguments, io, env=None, preload=(), flags=()):
    """Runs a program with and without the shim, and compares all that it can see."""
    program = compile_c(next(HAZARDS.glob(f"{name}.c*")), *flags)
    outcomes, seen = [], []
    for traced in (False, True):
        tally = new_folder() / "tally"
        tally.write_bytes(bytes(32))
        variables = {"TALLY": tally, "MEMTRACE_IO": io, **(env or {})}
        done = run(
            program,
            *arguments,
            traced=traced,
            env=variables,
            preload=preload,
            status=None,
            timeout=120,
        )
        allocations, frees, *disturbed = struct.unpack("4q", tally.read_bytes())
        own_stderr = [
            line for line in done.stderr.splitlines() if not line.startswith("memtrace: ")
        ]
        seen.append((done.status, done.stdout, own_stderr, disturbed))
        outcomes.append(Outcome(done, Counter(alloc=allocations, free=frees)))
    assert seen[1] == seen[0]
    assert outcomes[0].run.status != 99, outcomes[0].run.stdout
    assert outcomes[1].returned["alloc"] > 0
    return outcomes[1]


def whole(name, *arguments, processes=1, **options):
    outcome = unharmed(name, *arguments, **options)
    assert outcome.logged() == outcome.returned
    assert outcome.warnings() == []
    for log in outcome.run.logs:
        lines = [json.loads(line) for line in log.read_bytes().splitlines()]
        assert lines[0]["format"] == "memtrace"
    assert list(outcome.run.folder.glob(".*")) == []
    summary = outcome.run.report()["summary"]
    assert (summary["processes"], summary["complete"]) == (processes, True)
    assert (summary["allocations"], summary["frees"]) == tuple(outcome.returned.values())
    return outcome


def plugin(pad):
    return compile_c(HAZARDS / "plugin.c", "-shared", f"-DPAD={pad}", name=f"libplugin{pad}.so")


@pytest.fixture
def faulty_disk():
    return [compile_c(HAZARDS / "faulty_disk.c", "-shared")]


@pytest.mark.parametrize(
    ("command", "processes"),
    [
        ("fork_while_busy", 1),
        ("fork_while_busy call", 41),
        ("fork_and_allocate", 3),
        ("exec", 2),
        ("spawn", 4),
        ("leave _exit", 1),
        ("leave quick_exit", 1),
        ("leave handler", 1),
        ("leave pthread_exit", 1),
        ("late_frees", 1),
        ("swapped_blocks 100", 1),
        ("small_stack", 1),
        ("bare_fiber", 1),
        ("cancelled_thread", 1),
        ("reuses_descriptors", 1),
        ("closes_output", 1),
        ("broken_stderr", 1),
        ("changes_folder", 1),
        ("looks_at_itself", 1),
    ],
)
def test_nothing_is_harmed_or_lost(command, processes, io):
    whole(*command.split(), processes=processes, io=io)


@pytest.mark.parametrize(("how", "status"), [("handler", ["7"]), ("pthread_exit", [])])
def test_a_failing_exit_status_is_logged(how, status):
    records = unharmed("leave", how, io="map").records()
    assert [record["value"] for record in records if record.get("key") == "exit_status"] == status


def test_short_threads_share_a_few_lanes(io):
    records = whole("short_threads", io=io).records()
    assert len({record.get("lane") for record in records if record["e"] == "chunk"}) < 16


def test_folding_fits_a_small_stack(io):
    outcome = unharmed("small_stack", io=io, env={"MEMTRACE_MAX_SIZE": "1M"})
    assert any(record["e"] == "fold" for record in outcome.records())


@pytest.mark.parametrize(
    ("how", "number"),
    [("abort", signal.SIGABRT), ("fault", signal.SIGSEGV), ("kill", signal.SIGKILL)],
)
def test_a_crash_loses_nothing(how, number, io):
    # Buffering starts only when events come faster than they can be written one by one.
    outcome = unharmed("die", how, 5000 if io == "map" else 50, io=io)
    assert outcome.run.status == -number
    summary = outcome.run.report()["summary"]
    assert (summary["allocations"], summary["frees"]) == tuple(outcome.returned.values())
    assert summary["complete"] is False


def test_a_killed_runs_log_says_when_it_has_been_parted_from_its_tail():
    outcome = unharmed("die", "kill", 5000, io="auto")
    [tail] = outcome.run.folder.glob(".*")
    assert tail.stat().st_mode & 0o222 == 0
    moved, copy = new_folder() / "moved.ndjson", new_folder() / "copy.ndjson"
    analyze("symbolize", outcome.run.log, "-o", copy)
    outcome.run.log.rename(moved)

    assert tail.name in str(report_json(moved)["not_measured"])
    assert tail.name not in str(report_json(copy)["not_measured"])
    assert report_json(copy)["summary"]["frees"] == 5000


def test_a_kill_loses_at_most_a_chunk_of_a_buffered_log():
    outcome = unharmed("die", "kill", 5000, io="write")
    assert 0.7 * 5000 < outcome.logged(torn=True)["alloc"] <= 5000


def test_a_stack_ends_at_generated_code(io):
    [frames] = whole("jit_frame", io=io).frames()
    assert (frames[0], frames[-1]) == ("jit_frame", None)


def test_a_stack_goes_through_a_signal_frame(io):
    stacks = whole("signal_frame", io=io).frames()
    assert len(stacks) == 2
    assert all(frames[0] == frames[-1] == "signal_frame" for frames in stacks)
    assert all("libc.so.6" in frames[:4] for frames in stacks)


def test_a_coroutine_has_a_stack_of_its_own(io):
    stacks = whole("coroutine", io=io).frames()
    assert sorted((frames[0], frames[-1]) for frames in stacks) == [
        ("coroutine", "coroutine"),
        ("coroutine", "libc.so.6"),
    ]


def test_hooks_run_in_constructors_while_other_threads_load(io):
    whole("constructors", plugin(304), plugin(4000), io=io)


@pytest.mark.parametrize("old_libgcc", [False, True])
def test_no_call_waits_for_a_thread_that_is_listing_libraries(old_libgcc):
    preload = [portable_libgcc()] if old_libgcc else []
    stacks = whole("walks_libraries", io="auto", preload=preload).frames()
    assert [frames[-1] for frames in stacks] == ["walks_libraries"] * 3


def test_no_call_waits_for_a_constructor():
    library = compile_c(HAZARDS / "waiting_constructor.c", "-shared")
    whole("beside_constructor", library, io="auto", flags=["-rdynamic"])


def test_lookups_survive_libraries_that_come_and_go():
    sound = compile_c("int cuMemFreeHost(void) { return 0; }", "-shared")
    unbound = compile_c("int missing(void); int call(void) { return missing(); }", "-shared")
    whole("libraries_come_and_go", sound, unbound, io="auto")


@pytest.mark.parametrize(
    ("model", "opens_all"), [("global-dynamic", True), ("initial-exec", False)]
)
def test_as_many_libraries_with_thread_locals_can_be_opened(model, opens_all, tmp_path):
    library = compile_c(HAZARDS / "thread_locals.c", "-shared", f'-DMODEL="{model}"')
    copies = [shutil.copy(library, tmp_path / f"lib{number}.so") for number in range(200)]
    opened = int(whole("thread_locals", *copies, io="auto").run.stdout)
    assert opened == 200 if opens_all else 0 < opened < 200


def interrupted(*arguments, signal_in):
    driver = compile_c(HAZARDS / "signalling_driver.c", "-shared")
    env = {"SIGNAL_IN": signal_in}
    outcome = unharmed("interrupted_call", *arguments, io="auto", env=env, preload=[driver])
    report = outcome.run.report()
    why = [gap["why"] for gap in report["not_measured"] if gap["what"] == "some calls"]
    assert report["summary"]["complete"] == (why == [])
    return outcome, " ".join(why)


@pytest.mark.parametrize("own_stack", [[], ["own stack"]])
def test_calls_after_a_jump_out_of_a_call_are_traced(own_stack):
    outcome, why = interrupted("jump", *own_stack, signal_in="library")
    assert outcome.logged() == outcome.returned
    assert "jumped out of cuCtxSynchronize" in why


@pytest.mark.parametrize("own_stack", [[], ["own stack"]])
def test_a_call_from_a_handler_that_interrupts_another_is_owned_up_to(own_stack):
    assert "signal handler" in interrupted("call", *own_stack, signal_in="library")[1]


def test_a_jump_out_of_the_shims_own_work_is_owned_up_to():
    assert "jumped out of cuCtxSynchronize" in interrupted("jump", signal_in="shim")[1]


@pytest.mark.parametrize("signal_in", ["library", "shim"])
def test_a_handler_that_only_returns_costs_nothing(signal_in):
    outcome, why = interrupted("return", signal_in=signal_in)
    assert (outcome.logged(), why) == (outcome.returned, "")


def test_an_unloaded_librarys_rules_and_name_are_forgotten(io):
    outcome = whole("reload", plugin(304), plugin(4000), io=io)
    for pad in (304, 4000):
        [frames] = outcome.frames(pad)
        assert [*dict.fromkeys(frames)] == [f"libplugin{pad}.so", "reload", "libc.so.6"]


def assert_stops_with_one_warning(outcome, cause):
    [warning] = outcome.warnings()
    assert cause in warning
    assert outcome.logged(torn=True) < outcome.returned


@pytest.mark.parametrize("failure", [errno.ENOSPC, errno.EDQUOT, errno.EIO])
def test_a_failed_write_stops_only_the_recording(failure, io, faulty_disk):
    outcome = unharmed("meddles", ":", io=io, env={"FAIL_WITH": failure}, preload=faulty_disk)
    assert_stops_with_one_warning(outcome, f"os error {failure}")
    [lost] = [record for record in outcome.records() if record["e"] == "lost"]
    assert f"os error {failure}" in lost["why"]
    assert outcome.run.report()["summary"]["complete"] is False


def test_the_file_size_limit_raises_no_signal(io):
    outcome = unharmed("file_size_limit", 30000, io=io)
    assert_stops_with_one_warning(outcome, "File too large")
    assert outcome.run.report()["summary"]["complete"] is False


def test_no_room_for_a_header_leaves_no_file(io):
    outcome = unharmed("file_size_limit", 300, io=io)
    assert_stops_with_one_warning(outcome, "File too large")
    assert list(outcome.run.folder.iterdir()) == []


def test_a_read_only_folder(io, faulty_disk):
    outcome = unharmed("meddles", ":", io=io, env={"READ_ONLY": 1}, preload=faulty_disk)
    assert_stops_with_one_warning(outcome, "Read-only file system")


@pytest.mark.parametrize(
    ("command", "cause"), [("rm -f run.ndjson", "deleted"), (": > run.ndjson", "truncated")]
)
def test_someone_deletes_or_truncates_the_live_log(command, cause, io):
    assert_stops_with_one_warning(unharmed("meddles", command, io=io), f"the log was {cause}")


@pytest.mark.parametrize("attempt", range(10))
def test_the_log_is_truncated_while_threads_are_recording(attempt):
    assert unharmed("truncated_while_busy", io="auto").run.status == 0


@pytest.mark.parametrize("network", [None, 1])
def test_only_a_local_file_system_is_mapped(network, faulty_disk):
    outcome = whole("meddles", ":", io="auto", env={"NETWORK": network}, preload=faulty_disk)
    assert outcome.records()[0].get("buffered", False) == bool(network)
