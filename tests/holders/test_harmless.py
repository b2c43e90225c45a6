"""A census changes nothing, and there is none where it could not be safe."""

import json

from holders.harness import HOLDERS, PROGRAMS, StandIn, printed, record
from support import WORKLOADS, analyze


def records(case, *kinds):
    lines = (line for line in case.log.read_text().splitlines() if line.startswith("{"))
    found = [one for one in map(json.loads, lines) if one["e"] in kinds]
    return sorted(found, key=lambda one: one["t"])


def test_a_thousand_censuses_beside_backward_passes(runners):
    torch, taken = runners("torch-2.11.0"), []
    # A process limits its censuses, so this takes several. Large tensors need whole walks.
    for turn, floats in enumerate([1 << 20] + [8] * 30):
        case = record(torch, f"stress.py {floats} {turn}")
        assert printed(case) == printed(torch(PROGRAMS / "stress.py", str(floats)))
        taken += records(case, "census")
        if len(taken) >= 1000:
            break

    assert len(taken) >= 1000
    assert max(census["objects"] for census in taken) > 100_000


def test_every_tensor_has_the_same_place_and_life(runners):
    def tensors(env):
        case = runners("torch-2.11.0")(WORKLOADS / "leak_loss_list.py", env=env)
        found = records(case, "tensor", "tensor_free")
        start = int(found[0]["ptr"], 16)
        lives = [(one["e"], int(one["ptr"], 16) - start, one.get("size")) for one in found]
        return lives, len(records(case, "census"))

    (plain, none), (with_holders, censuses) = tensors({}), tensors(HOLDERS)

    assert none == 0 and censuses >= 5
    assert with_holders == plain


def test_an_unknown_pytorch_gets_a_note_and_no_census():
    case = record(StandIn("3.12", torch="3.0.0"), "loops.py returns")
    note = {"what": "holders", "why": "a census knows PyTorch 2.6 to 2.16, not 3.0.0"}

    assert records(case, "census") == []
    assert any(note.items() <= one.items() for one in case.report["not_measured"])
    assert note["why"] in analyze("show", "holders", case.log).stdout
