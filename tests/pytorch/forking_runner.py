"""Imports PyTorch once, then runs each script named on stdin in a child with a log of its own.

The import takes many times as long as a case. A request is one line of JSON, and the answer is the
child's exit status. The child leaves PyTorch's own figures in `stats.json`. The arguments name
more modules to import.
"""

import atexit
import gc
import importlib
import json
import os
import sys
import types

import torch
import torch._dynamo  # the first optimizer would import it, in every child


def become(request):
    os.chdir(request["folder"])
    for descriptor, name in [(1, "stdout"), (2, "stderr")]:
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.update(request["env"])
    if settings := request["settings"]:
        torch._C._accelerator_setAllocatorSettings(settings)
    sys.argv = request["argv"]
    sys.path[:1] = [os.path.dirname(sys.argv[0]), *request["path"]]


def save_stats():
    if torch.cuda.is_initialized():
        with open("stats.json", "w") as file:
            json.dump([torch.cuda.memory_stats(i) for i in range(torch.cuda.device_count())], file)


# The last collection would otherwise take longer than most cases. This runs after any other hook.
atexit.register(gc.freeze)
for module in sys.argv[1:]:
    importlib.import_module(module)

for line in sys.stdin:
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    become(json.loads(line))
    runner, script = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules["__main__"], script.__file__ = script, sys.argv[0]
    with open(sys.argv[0]) as source:
        code = compile(source.read(), sys.argv[0], "exec")
    try:
        exec(code, vars(script))
    finally:
        save_stats()
    break
