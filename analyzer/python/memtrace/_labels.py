"""Labels for a traced run. Without the shim they do nothing."""

from __future__ import annotations

import ctypes
from contextlib import ContextDecorator


def _find_shim() -> ctypes.PyDLL | None:
    # The calls are too short to be worth releasing the GIL for.
    process = ctypes.PyDLL(None)
    return process if hasattr(process, "memtrace_step") else None


_SHIM = _find_shim()


class scope(ContextDecorator):
    """Names a stretch of one thread's work, as a `with` block or as a decorator."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        if _SHIM is not None:
            _SHIM.memtrace_scope(str(self._name).encode(errors="backslashreplace"))

    def __exit__(self, *exception: object) -> None:
        if _SHIM is not None:
            _SHIM.memtrace_scope(None)


def step() -> None:
    """Marks the end of one turn of the main loop. A loop that steps an optimizer needs none."""
    if _SHIM is not None:
        _SHIM.memtrace_step()
