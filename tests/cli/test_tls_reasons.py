"""Holds docs/tls.md to the reasons that the source can give."""
import re


def test_each_reason_is_explained(checkout):
    reasons = re.findall(r'#define TLS_REASON_\w+ "(.*)"', (checkout / "src/capture/tls/reasons.h").read_text())
    page = (checkout / "docs/tls.md").read_text()
    assert reasons and [reason for reason in reasons if f"\n| {reason} |" not in page] == []
