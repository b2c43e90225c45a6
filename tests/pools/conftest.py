import pytest

from pools.cases import Case, run_cases
from support import WORKLOADS, trace_torch
from support.running import Run


@pytest.fixture(scope="session")
def tight() -> dict[str, Case]:
    """Cases on a device of 1800 MiB."""
    names = """steady too_large too_large=expandable_segments:True leaking finding_a_batch_size
        finding_a_batch_size=expandable_segments:True limited another_library held_by_a_graph
        flushing rounded_up=roundup_power2_divisions:2 outgrowing
        leaking_fast beside_another_process snapshots snapshots=expandable_segments:True"""
    return run_cases(*names.split(), capacity_mb=1800)


@pytest.fixture(scope="session")
def fragmented() -> Run:
    return trace_torch(WORKLOADS / "fragment_oom.py", env={"RIG_CAPACITY_MB": 1800}, status=1)
