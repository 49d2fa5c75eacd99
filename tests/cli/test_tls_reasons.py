"""Holds docs/tls.md to the reasons that the source can give."""
import re


def test_each_reason_is_explained(checkout):
    source = "".join((checkout / "src" / name).read_text() for name in ("capture/tls/reasons.h", "proto/tls/session.h"))
    reasons = re.findall(r'#define TLS_REASON_\w+ "(.*)"', source)
    page = (checkout / "docs/tls.md").read_text()
    assert reasons and [reason for reason in reasons if f"\n| {reason} |" not in page] == []
