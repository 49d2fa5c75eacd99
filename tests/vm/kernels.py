"""The kernels that tools/vm boots. One worker runs all the tests of a kernel, so that no fixture boots it twice."""
import pytest

KERNELS = [pytest.param(kernel, marks=pytest.mark.xdist_group(kernel)) for kernel in ("6.1", "6.12")]
