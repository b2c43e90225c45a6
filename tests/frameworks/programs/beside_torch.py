import os
import sys

import torch

# PyTorch's simulator lacks some functions that CuPy imports and never calls.
sys.setdlopenflags(os.RTLD_LAZY)
import cupy  # noqa: E402 - it needs the flags above

tensor = torch.empty(32 << 20, dtype=torch.uint8, device="cuda")
array = cupy.empty(48 << 20, "b")
