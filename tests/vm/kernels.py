"""The kernels that tools/vm boots. One worker runs all the tests of a kernel, so that no fixture boots it twice."""
import os

import pytest

# tools/test sets it to `arm64` for a cross-compiled talkmap. Go reads it too.
IS_ARM64 = os.environ.get("GOARCH") == "arm64"
KERNELS = [pytest.param(kernel + "-arm64" * IS_ARM64, marks=pytest.mark.xdist_group(kernel))
           for kernel in ("6.1", "6.12")]
