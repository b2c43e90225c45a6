"""Shows Python the simulated GPU's device file. Without one, JAX quietly runs on the CPU."""

import os.path
from typing import Any

_exists = os.path.exists


def exists(path: Any) -> bool:
    return path == "/dev/nvidiactl" or _exists(path)


os.path.exists = exists
