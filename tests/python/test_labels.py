"""`memtrace.scope` and `memtrace.step`, with and without the shim."""

import sys

from support import ROOT, findings, run, trace

ENV = {"PYTHONPATH": ROOT / "analyzer/python"}
LABELLED = """
import ctypes, memtrace
runtime = ctypes.CDLL("libcudart.so.13")

@memtrace.scope("prefill")
def prefill():
    assert runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(8 << 20)) == 0

for _ in range(9):
    try:
        with memtrace.scope("Anfrage ü"):
            prefill()
            raise KeyError
    except KeyError:
        memtrace.step()
print("done")
"""


def test_labels_reach_the_report():
    report = trace(sys.executable, "-c", LABELLED, env=ENV).report()
    assert report["summary"]["steps"] == 9
    assert findings(report, "leak")[0]["scopes"] == ["Anfrage ü", "prefill"]


def test_without_the_shim_they_do_nothing():
    plain = run(sys.executable, "-c", LABELLED, env=ENV)
    assert (plain.stdout, plain.stderr, plain.logs) == ("done\n", "", [])


def test_labels_alone_make_no_log():
    script = "import memtrace\nwith memtrace.scope('a'): memtrace.step()"
    traced = trace(sys.executable, "-c", script, env=ENV)
    assert (traced.stderr, traced.logs) == ("", [])
