"""What counts as bounded and as flat. Sizes are in bytes."""
MB = 1_000_000
CEILING = 256 * MB


def assert_flat(title, short, long, allowance=2 * MB):
    """The smallest block, leaked once for each of 100,000 things, is more than the default allowance."""
    print(f"\n{title}: {short / MB:.1f} MB, and {long / MB:.1f} MB ten times as long")
    assert long < CEILING
    assert long < short * 1.1 + allowance
