"""Each fix in a framework's own terms makes the fault go away."""

import pytest

from frameworks.cases import case, faults

SMALL = {"RIG_CAPACITY_MB": 1024}
MEDIUM = {"RIG_CAPACITY_MB": 2560}
FAULTS = [
    # The framework, the case, its card and exit status, the cause, and the advice.
    ("cupy", "leak", {}, 0, "leak", "`.get()`"),
    ("cupy", "leak_by_view", {}, 0, "leak", "`.copy()`"),
    ("cupy", "too_large", SMALL, 1, "demand", "`cupy.float32`"),
    ("cupy", "idle_cache", SMALL, 1, "cache", "free_all_blocks()"),
    ("cupy", "limited", {}, 1, "limit", "`set_limit`"),
    ("jax", "leak", {}, 0, "leak", "`float(...)`"),
    ("jax", "too_large", SMALL, 1, "demand", "donate_argnums"),
    ("jax", "batch_too_large", SMALL, 1, "demand", "smaller batch"),
    ("jax", "beyond_the_pool", SMALL, 1, "limit", "XLA_PYTHON_CLIENT_MEM_FRACTION=0.95"),
    ("jax", "beside_the_pool", SMALL, 2, "cache", "XLA_PYTHON_CLIENT_PREALLOCATE=false"),
    ("tensorflow", "leak", {}, 0, "leak", "`.numpy()`"),
    ("tensorflow", "too_large", {"RIG_CAPACITY_MB": 4096}, 1, "demand", "smaller batch"),
    ("tensorflow", "beside_the_pool", MEDIUM, 2, "cache", "TF_FORCE_GPU_ALLOW_GROWTH=true"),
]  # fmt: skip


@pytest.mark.parametrize(("framework", "name", "card", "status", "cause", "advice"), FAULTS)
def test_the_first_fix_works(framework, name, card, status, cause, advice):
    [fault] = faults(case(framework, name, status=status, **card).report())
    assert fault["metrics"].get("cause", fault["kind"]) == cause
    assert advice in fault["suggestions"][0]

    # Advice that is no setting is an edit, which each case has ready.
    edit, setting = ([], dict([advice.split("=")])) if "=" in advice else (["fixed"], {})
    left = faults(case(framework, name, *edit, **card, **setting).report())
    assert fault["kind"] not in [finding["kind"] for finding in left]
