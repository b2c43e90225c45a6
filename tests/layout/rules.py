"""The rules of docs/architecture.md on who may import what."""

from graphlib import CycleError, TopologicalSorter

from layout.imports import Crate, Module

# Each may import only those before it.
ANALYZER = "base input symbols replay measure frameworks findings report render record commands"
FORMAT = "records collections memory handles fold"


def name(module: Module) -> str:
    return "/".join(module)


def pairs(crate: Crate) -> list[tuple[Module, Module]]:
    return [(user, used) for user, all_used in crate.imports().items() for used in all_used]


def against_layers(crate: Crate, order: str) -> list[str]:
    height = {(layer,): index for index, layer in enumerate(order.split())}
    return [
        f"{name(user)} imports {name(used)}, which is above it"
        for user, used in pairs(crate)
        if height.get(user[:1], len(height)) < height.get(used[:1], 0)
    ]


def in_analyzer(crate: Crate) -> list[str]:
    layers = {module[0] for module in crate.code if module}
    found = [f"{layer} is not a layer" for layer in layers - set(ANALYZER.split())]
    found += against_layers(crate, ANALYZER)
    for user, used in pairs(crate):
        is_outside = user[:1] not in (("frameworks",), ("commands",))
        if used[:2] == ("frameworks", "pytorch") and is_outside:
            found.append(f"{name(user)} imports {name(used)}, and not the trait")
        if user[:1] == used[:1] == ("render",) and len({*user[1:2], *used[1:2]}) == 2:
            found.append(f"{name(user)} imports {name(used)}, another renderer")
    outside = (user for user in crate.users_of("clap") if user[:1] != ("commands",))
    return found + [f"{name(user)} imports clap" for user in outside]


def cycles(crate: Crate) -> list[str]:
    """A file may use what its own folder's `mod.rs` declares."""
    graph = {
        user: {used for used in all_used if user[: len(used)] != used}
        for user, all_used in crate.imports().items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return ["a cycle: " + ", ".join(map(name, error.args[1]))]
    return []
