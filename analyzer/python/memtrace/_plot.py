"""The report's timeline in matplotlib, which is imported only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIB = 1 << 20
_MOST_IN_LEGEND = 8


def timeline(report: dict[str, Any], axes: Axes | None) -> Axes:
    if axes is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("plot() needs matplotlib: pip install matplotlib") from error
        axes = pyplot.subplots(figsize=(9, 4), layout="constrained")[1]
    devices = report["devices"]
    for device in devices:
        _draw(device, axes)
    axes.set(xlabel="seconds", ylabel="MiB")
    axes.set_ylim(bottom=0)
    if 0 < len(devices) <= _MOST_IN_LEGEND:
        axes.legend()
    return axes


def _draw(device: dict[str, Any], axes: Axes) -> None:
    series = device["timeline"]
    owner = f"pid {device['pid']}" if device["rank"] is None else f"rank {device['rank']}"
    name = f"{owner}, device {device['device']}"
    spans = range(len(series["in_use_bytes"]))
    seconds = [(series["start_ns"] + span * series["interval_ns"]) / 1e9 for span in spans]

    def line(key: str, **style: Any) -> Any:
        return axes.step(seconds, [size / _MIB for size in series[key]], where="post", **style)[0]

    in_use = line("in_use_bytes", label=f"{name}: in use")
    if series["driver_bytes"] != series["in_use_bytes"]:
        line("driver_bytes", label=f"{name}: from the driver", color=in_use.get_color(), ls=":")
