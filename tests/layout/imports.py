"""Which of a crate's files each one names, read from its source. Tests are left out."""

import re
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

NOT_CODE = re.compile(r'//[^\n]*|r(#+)".*?"\1|\'"\'|"(?:\\.|[^"\\])*"', re.DOTALL)
TESTS = re.compile(
    r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+(?:;| \{.*?^\})", re.DOTALL | re.MULTILINE
)
USE = re.compile(r"\buse\s+([\w:{][^;]*);")
# The second form is that of the macros which declare records and models.
DEFINED = re.compile(
    r"\b(?:struct|enum|trait|fn|const|static|type) (\w+)|^    (\w+) [{=]", re.MULTILINE
)
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def sources(root: Path) -> dict[Module, str]:
    found = {}
    for path in root.rglob("*.rs"):
        module = path.relative_to(root).with_suffix("").parts
        if not {"tests", "testing", "main"} & set(module):
            found[module[:-1] if module[-1] in ("mod", "lib") else module] = path.read_text()
    return found


def branches(tree: str) -> Iterator[str]:
    """`a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        inner = (group[1] + item.strip() for item in group[2].split(",") if item.strip())
        tree = tree[: group.start()] + ",".join(inner) + tree[group.end() :]
    return (branch.strip().removesuffix("::self") for branch in tree.split(","))


class Crate:
    def __init__(self, texts: dict[Module, str]):
        self.code = {name: NOT_CODE.sub("", TESTS.sub("", text)) for name, text in texts.items()}
        self.used = {name: dict(self.uses(code)) for name, code in self.code.items()}
        for module, used in self.used.items():
            for glob in [path for path in used if path.endswith("::*")]:
                for either in DEFINED.findall(self.code.get((*module, glob[:-3]), "")):
                    used.setdefault("".join(either), glob[:-1] + "".join(either))

    @staticmethod
    def uses(code: str) -> Iterator[tuple[str, str]]:
        for tree in USE.findall(code):
            for branch in branches(tree):
                path, _, alias = branch.partition(" as ")
                name = alias or path.split("::")[-1]
                yield (path if name in ("*", "_") else name), path

    def paths(self, module: Module) -> set[str]:
        return {*self.used[module].values(), *PATH.findall(USE.sub("", self.code[module]))}

    def owner(self, module: Module, path: str) -> Module | None:
        """The file that defines what a path names, past any re-export. None for another crate."""
        here = module
        for index, name in enumerate(path.split("::")):
            if name in ("crate", "super", "self"):
                here = {"crate": (), "super": here[:-1], "self": here}[name]
            elif (*here, name) in self.code:
                here = (*here, name)
            elif (target := self.used[here].get(name)) and target.split("::")[0] != name:
                rest = path.split("::")[index + 1 :]
                return self.owner(here, "::".join([target, *rest]))
            else:
                return here if index else None
        return here

    def imports(self) -> dict[Module, set[Module]]:
        return {
            module: {self.owner(module, path) for path in self.paths(module)} - {None, module}
            for module in self.code
        }

    def users_of(self, crate: str) -> set[Module]:
        return {it for it in self.code if any(p.split("::")[0] == crate for p in self.paths(it))}
