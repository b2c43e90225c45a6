"""Gaps of a known shape, written as a log and its samples so that no timing can blur them."""

import pytest

from device.helpers import MIB, not_measured, write_log
from support import findings, report_json, warnings

SECOND = 10**9
PID, HOST_PID, TENANT = 7, 90210, 555
RECORDED = 1000
SHAPES = {
    "steady": lambda t: 500,
    "constant": lambda t: 3000,
    "spike": lambda t: 1500 if 30 <= t < 33 else 500,
    "drift": lambda t: 500 + 10 * t,
}


def report(folder, gap, *, listed_as=PID, tenant=None, tenant_from=0, sampled=True, each=()):
    """A minute's run on the second of two cards, which the process calls device 0."""
    total = 8192 * MIB
    records = [
        {"e": "device", "api": "cuda", "uuid": "bb22", "pci": "0000:02:00.0", "total": total},
        {"e": "context", "t": 1, "open": True},
        {"e": "alloc", "t": 2, "ptr": "0x10000000", "size": RECORDED * MIB},
    ]
    samples = []
    for t in range(61):
        processes = [[listed_as, (RECORDED + gap(t)) * MIB]] if t else []
        if tenant and t >= tenant_from:
            processes.append([TENANT, tenant(t) * MIB])
        used = sum(size for _, size in processes)
        sample = {"e": "device_sample", "t": t * SECOND, "total": total}
        samples += [
            {**sample, "uuid": "GPU-aa11", "pci": "0000:01:00.0", "used": 100 * t * MIB},
            {**sample, "uuid": "GPU-bb22", "pci": "0000:02:00.0", "used": used},
        ]
        if listed_as:
            samples[-1]["processes"] = processes
        if t:
            records += [{**record, "t": t * SECOND} for record in each]
            records.append({"e": "reading", "t": t * SECOND, "free": total - used, "total": total})
    records += [
        {"e": "free", "t": 61 * SECOND, "ptr": "0x10000000"},
        {"e": "end", "t": 61 * SECOND},
    ]
    if sampled:
        write_log(folder / "run.samples-7.ndjson", samples, pid=PID, sampler=True)
    return report_json(write_log(folder / "run.ndjson", records, pid=PID))


def classes(found):
    return [(one["metrics"]["class"], one["severity"]) for one in findings(found, "hidden_memory")]


@pytest.mark.parametrize("listed_as", [PID, HOST_PID], ids=["host", "container"])
@pytest.mark.parametrize(("shape", "size"), [("constant", 3000), ("spike", 1000), ("drift", 590)])
def test_each_shape_is_classed_beside_a_tenant(tmp_path, shape, size, listed_as):
    found = report(tmp_path, SHAPES[shape], listed_as=listed_as, tenant=lambda t: 1500 - 20 * t)
    assert classes(found) == [(shape, "warning")]
    assert findings(found, "hidden_memory")[0]["bytes"] == size * MIB


@pytest.mark.parametrize("listed_as", [PID, HOST_PID], ids=["host", "container"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_tenant_is_named_and_never_blamed(tmp_path, shape, listed_as):
    found = report(tmp_path, SHAPES["steady"], listed_as=listed_as, tenant=SHAPES[shape])
    assert classes(found) == [] and warnings(found) == []
    assert f"another tenant's memory on device 0: other processes (pid {TENANT})" in not_measured(
        found
    )


def test_in_a_container_a_tenant_that_arrives_with_us_is_not_blamed(tmp_path):
    found = report(
        tmp_path,
        SHAPES["steady"],
        listed_as=HOST_PID,
        tenant=lambda t: 2000 + 20 * t,
        tenant_from=1,
    )
    assert classes(found) == []


@pytest.mark.parametrize("source", [{"listed_as": None}, {"sampled": False}], ids=["card", "shim"])
@pytest.mark.parametrize("shape", ["constant", "spike", "drift"])
def test_a_gap_with_no_known_owner_is_only_info(tmp_path, shape, source):
    found = report(tmp_path, SHAPES[shape], **source)
    assert classes(found) == [(shape, "info")]
    assert findings(found, "hidden_memory")[0]["metrics"]["owner"] == "unknown"


def test_a_card_that_a_tenant_fills_is_pressure_but_not_ours(tmp_path):
    found = report(tmp_path, SHAPES["steady"], tenant=lambda t: 6500 if t > 30 else 1000)
    [pressure] = findings(found, "memory_pressure")
    metrics = pressure["metrics"]
    assert (pressure["severity"], pressure["bytes"]) == ("info", 8000 * MIB)
    assert (metrics["measured"], metrics["trend"]) == ("whole_device", "rising")
    assert metrics["above_critical_ns"] == 30 * SECOND
    assert "not this process's" in pressure["suggestions"][0]


def test_a_drift_beside_a_handle_leak_is_no_second_warning(tmp_path):
    turn = [{"e": "create"}, {"e": "launch", "ptrs": ["0x10000000"]}]
    found = report(tmp_path, SHAPES["drift"], each=turn)
    assert classes(found) == [("drift", "info")]
    assert "handle_leak" in findings(found, "hidden_memory")[0]["suggestions"][0]
    assert [line.split(":")[0] for line in warnings(found)] == ["warning handle_leak"]
