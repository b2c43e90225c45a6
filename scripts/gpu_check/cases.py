"""What is run, and what its report must say."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PLANTED = ROOT / "tests/programs/planted.cu"
FRAMEWORKS = ROOT / "tests/programs/frameworks"
WORKLOADS = ROOT / "tests/workloads"

TIMED = {"MEMTRACE_GPU_TIME": "1"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """A `.cu` file with nvcc's flags, a Python script with its arguments, or neither for doctor.

    A program prints its own figures as a last line of JSON, under the names in `figures_of`.
    """

    source: Path | None = None
    arguments: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    # A module without which the case is absent, rather than failed.
    optional: str | None = None
    # The kind of each planted fault, with words from its source line. Empty if it is healthy.
    faults: dict[str, str] = field(default_factory=dict)
    # The path that must hold the most of its first warning.
    holder: str | None = None
    # It takes a batch size, and `fit` must find the largest.
    sized: bool = False
    # How far the report's figures may be from the program's, where the two measure differently.
    tolerance: float = 0
    # Run by `memtrace-analyze record`, which samples the device. Its views are checked too.
    sampled: bool = False
    # The dims of a weight in each layer. `show tensors` must place it, and its optimizer state.
    weights: dict[str, list[int]] = field(default_factory=dict)


def torch(name: str, **options: Any) -> Case:
    return Case(FRAMEWORKS / "torch_cases.py", (name,), **options)


def allocator(setting: str) -> dict[str, str]:
    return {"PYTORCH_CUDA_ALLOC_CONF": setting}


CASES = {
    "doctor": Case(),
    "nvcc": Case(PLANTED, ("-DHEALTHY",)),
    "nvcc-faults": Case(
        PLANTED,
        faults={
            "leak": "&history",
            "late_deallocation": "&staging",
            "unused_allocation": "&scratch",
            "early_allocation": "&results",
        },
    ),
    "torch": torch("train", weights={"Sequential.0": [2048, 512], "Sequential.2": [512, 2048]}),
    "torch-leak": Case(WORKLOADS / "leak_loss_list.py", faults={"leak": "val_losses.append"}),
    "torch-holders": Case(
        WORKLOADS / "leak_loss_list.py",
        env={"MEMTRACE_HOLDERS": "1"},
        faults={"leak": "val_losses.append"},
        holder="val_losses[*].grad_fn",
    ),
    "torch-lifetimes": Case(
        WORKLOADS / "idle_tensor.py",
        faults={"unused_allocation": "scratch =", "late_deallocation": "warmup ="},
    ),
    "torch-expandable": torch("train", env=allocator("expandable_segments:True")),
    # The driver's own count of a pool's bytes may include its rounding.
    "torch-async": torch("train", env=allocator("backend:cudaMallocAsync"), tolerance=0.02),
    "torch-graphs": torch("replay_graph"),
    "torch-convolution": torch("convolve"),
    "torch-attention": torch("attend"),
    "torch-ddp": torch("distribute"),
    # The program's two events span the gaps between its kernels too.
    "device-time": torch("time_products", env=TIMED, tolerance=0.15),
    # NVML and cuMemGetInfo differ by what the driver keeps for itself.
    "sampling": torch("hold_memory", env=TIMED, sampled=True, tolerance=0.25),
    "fit": Case(FRAMEWORKS / "sized_training.py", sized=True),
    "cupy": Case(FRAMEWORKS / "cupy_loop.py", optional="cupy"),
    "jax": Case(
        FRAMEWORKS / "jax_loop.py", env={"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.25"}, optional="jax"
    ),
    # Last, since they are the slowest.
    "torch-compile": torch("train_compiled", optional="triton"),
    "torch-reduce-overhead": torch("train_graph_trees", optional="triton"),
}


def figures_of(report: Json) -> Json:
    """The report's side of each comparison. Those of a device are rank 0's."""
    summary = report["summary"]
    devices = [device for device in report["devices"] if not device["rank"]]
    device: Json = max(devices, key=lambda device: device["peak_bytes"], default={})
    pool = device.get("pool") or {}
    times = [kernel["gpu_time_ns"] for kernel in report["kernels"] if kernel["gpu_time_ns"]]
    return {
        **{name: summary[name] for name in ("allocations", "frees", "launches", "processes")},
        "peak_bytes": device.get("peak_bytes"),
        "peak_device_bytes": summary["peak_device_bytes"],
        "tensors": pool.get("allocations"),
        "peak_allocated_bytes": pool.get("peak_allocated_bytes"),
        "peak_reserved_bytes": pool.get("peak_reserved_bytes"),
        "busiest_kernel_ns": max(times, default=None),
    }


def complaints(case: Case, own: Json, report: Json) -> Iterator[str]:
    """Each way in which the report is wrong."""
    if not report["summary"]["complete"]:
        yield "the log is incomplete"
    if not own and not case.faults:
        yield "the program printed no figures"
    figures = figures_of(report)
    for name, expected in own.items():
        found = figures[name]
        if found is None or abs(found - expected) > case.tolerance * expected:
            yield f"{name} is {found}, and the program says {expected}"

    warnings = [finding for finding in report["findings"] if finding["severity"] != "info"]
    for kind, words in case.faults.items():
        if not any(w["kind"] == kind and words in (w["source"] or "") for w in warnings):
            yield f"no {kind} warning at `{words}`"
    paths = [held["path"] for warning in warnings[:1] for held in warning["held_by"] or []]
    if case.holder and paths[:1] != [case.holder]:
        yield f"the holders are {paths}, and not {case.holder}"
    if not case.faults:
        yield from (f"false {warning['kind']}: {warning['title']}" for warning in warnings)


def view_complaints(hotspots: Json, transfers: Json) -> Iterator[str]:
    """Each thing that the views of a timed and sampled run lack."""
    if not any(device["card"] for device in hotspots["devices"]):
        yield "no sampled card was matched to the device"
    if not any(host["resident_bytes"] for host in hotspots["hosts"]):
        yield "the host was not sampled"
    for kernel in hotspots["kernels"]:
        if kernel["timed_calls"] != kernel["launches"]:
            yield f"{kernel['timed_calls']} of {kernel['launches']} launches were timed"
        if not kernel["occupancy"]:
            yield "a kernel has no occupancy"
    timed = {row["memory"] for row in transfers["directions"] if row["bytes_per_second"]}
    yield from (
        f"no speed for {kind} copies" for kind in ("pageable", "pinned") if kind not in timed
    )


def tensor_complaints(case: Case, tensors: Json, layers: Json) -> Iterator[str]:
    """Each thing that `show tensors` and `show layers` lack."""
    [device] = tensors["devices"]
    rows = device["tensors"]
    # The size of cuBLAS's workspace depends on the card, and it has no shape.
    others = sum(row["bytes"] for row in rows if row["category"] != "workspace")
    if device["with_shape_bytes"] < 0.85 * others:
        yield f"only {device['with_shape_bytes']} of {others} bytes have a shape"
    paths = {row["path"] for row in layers["devices"][0]["layers"]}
    # The peak may come before some gradients do.
    if any(row["category"] == "gradients" and not row["layer"] for row in rows):
        yield "a gradient is in no layer"
    for layer, dims in case.weights.items():
        if layer not in paths:
            yield f"there is no layer {layer}"
        alike = [row for row in rows if sorted(row["shape"] or []) == sorted(dims)]
        found = {row["category"] for row in alike if row["layer"] == layer}
        missing = {"parameters", "optimizer_state"} - found
        yield from (f"{layer} has no {category} of {dims}" for category in sorted(missing))
