"""What every output shows of the payloads in payloads.py, and what --metadata-only leaves."""
import json
import re

import pytest

import payloads
from cli_support import ACK, FILE_HEADER, SYN, frame


def spell(text):
    """With its short forms written out, and still marked."""
    text = text.replace("JWT", payloads.JWT).replace("§", f"‹{payloads.RANDOM}›").replace("⏎", "\r\n")
    return re.sub(r"(?:(?<=\\n)|(?<=%0A)|(?<=\n)|(?<=    ))KEY", payloads.KEY, text)


def unmarked(text):
    return re.sub("[‹›«»]", "", spell(text))


def http(text):
    text = unmarked(text)
    path, header = text if text[0] == "/" else "/x", text + "\r\n" if text.startswith("X-") else ""
    body = "" if header or text[0] == "/" else text
    return [(f"POST {path} HTTP/1.1\r\n{header}Content-Length: {len(body.encode())}\r\n\r\n{body}",
             "HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n")]


def resp(value, simple="+-:"):
    if value is None:
        return "$-1\r\n"
    if isinstance(value, dict):
        return f"%{len(value)}\r\n" + "".join(resp(key) + resp(item) for key, item in value.items())
    if isinstance(value, list):
        return f"*{len(value)}\r\n" + "".join(resp(item, simple) for item in value)
    text = unmarked(value)
    return f"{text}\r\n" if text[0] in simple else f"${len(text.encode())}\r\n{text}\r\n"


def redis(calls):
    return [(resp(command, ""), resp(reply)) for command, reply in calls]


def flatten(value):
    if isinstance(value, dict):
        value = list(value.values())
    return " ".join(map(flatten, value)) if isinstance(value, list | tuple) else value or ""


def write_capture(path, conversations):
    """Each is a list of requests and replies, and gets the port 1000 plus its index."""
    frames = []
    for number, calls in enumerate(conversations):
        steps, sent, answered = [(True, SYN, 0, 0), (False, SYN | ACK, 0, 1)], 1, 1
        for request, reply in calls:
            request, reply = (part.encode() if isinstance(part, str) else part for part in (request, reply))
            steps += [(True, ACK, sent, answered, request), (False, ACK, answered, sent + len(request), reply)]
            sent, answered = sent + len(request), answered + len(reply)
        frames += [frame(number / 100 + index / 1e4, (40000, 1000 + number), *step) for index, step in enumerate(steps)]
    path.write_bytes(FILE_HEADER + b"".join(frames))
    return path


def show(talkmap, conversations, *flags):
    """For each conversation, the text of its samples and that of its edge."""
    path = write_capture(talkmap.folder / "payloads.pcap", conversations)
    samples = list(map(json.loads, talkmap.output("tail", "-r", path, "--format", "jsonl", *flags).splitlines()))
    edges = json.loads(talkmap.output("map", "-r", path, "--format", "json"))["edges"]
    edges.sort(key=lambda edge: edge["port"])
    assert len(edges) == len(conversations) and len(samples) == sum(map(len, conversations))
    rest = iter(samples)
    return [(" ".join(texts(next(rest)) for _ in calls), texts(edge)) for calls, edge in zip(conversations, edges)]


def texts(value):
    if isinstance(value, dict):
        value = [part for pair in value.items() if pair[0] not in ("id", "edge") for part in pair]
    return " ".join(map(texts, value)) if isinstance(value, list) else value if isinstance(value, str) else ""


def check(marked, shown):
    found = []
    for text, (samples, edge) in zip(map(spell, marked), shown, strict=True):
        if any(secret in samples or secret in edge for secret in re.findall("‹(.*?)›", text)):
            found.append(f"leaks: {text!r}\n  {samples[-400:]!r}")
        elif any(readable not in samples for readable in re.findall("«(.*?)»", text)):
            found.append(f"hides too much: {text!r}\n  {samples[-400:]!r}")
    if found:
        pytest.fail("\n".join(found), pytrace=False)


def test_secrets_go_and_the_text_beside_them_stays(talkmap):
    lines = payloads.SECRET.strip().splitlines()
    assert len(lines) >= 120
    check(lines, show(talkmap, [http(line) for line in lines]))


def test_what_holds_no_secret_is_unchanged(talkmap):
    conversations = [http(line) for line in payloads.READABLE.strip().splitlines()]
    assert len(conversations) >= 40
    assert show(talkmap, conversations) == show(talkmap, conversations, "--no-redact")


def test_redis(talkmap):
    conversations = [redis(calls) for calls in payloads.REDIS]
    check(map(flatten, payloads.REDIS), show(talkmap, conversations))
    assert "hset user:1 password let me in colour teal" in show(talkmap, conversations, "--no-redact")[0][0]


def test_a_redis_reply_goes_by_a_command_that_is_not_kept(talkmap):
    (talkmap.folder / "rules.yaml").write_text("samplings: [{setting: {require_request: false}}]\nredact: [ssn]")
    calls = [[(["GET", "token"], "‹letmein›")], [(["GET", "colour"], "«teal»")], [(["HGET", "kim", "ssn"], "‹078-05›")],
             [(["MGET", "colour", "k" * 600, "token"], ["«teal»", "large", "‹letmein›"])]]
    check(map(flatten, calls), show(talkmap, [redis(call) for call in calls], "--rules", "rules.yaml"))


def test_a_transaction_too_long_to_follow_shows_no_late_value(talkmap):
    calls = [(["MULTI"], "+OK"), *[(["GET", "k" * 400], "+QUEUED")] * 30,
             (["EXEC"], ["«teal»"] * 29 + ["‹unknown-key›"])]
    check([flatten(calls)], show(talkmap, [redis(calls)]))


def test_memcached(talkmap):
    conversations = [[tuple(map(unmarked, call))] for call in payloads.MEMCACHED]
    check(map(flatten, payloads.MEMCACHED), show(talkmap, conversations))


def test_statements_and_refused_logins(talkmap):
    def message(kind, text):
        return kind + (len(text) + 4).to_bytes(4, "big") + text.encode()

    start, ready = message(b"", "\0\3\0\0user\0kim\0\0"), message(b"Z", "I")
    logins = ['database "postgres://kim:§@«db/shop" does not exist»', '«password authentication failed for user» "JWT"']
    statements = ['SELECT a «FROM users WHERE» b = "§"', "SELECT a «FROM users WHERE» b = JWT",
                  'SELECT a FROM t WHERE b IN ("JWT")']
    conversations = [[(start, message(b"E", f"SFATAL\0C28000\0M{unmarked(text)}\0\0"))] for text in logins]
    check(logins, show(talkmap, conversations))

    reply = message(b"R", "\0\0\0\0") + ready + message(b"C", "SELECT 0\0") + ready
    conversations = [[(start + message(b"Q", unmarked(text) + "\0"), reply)] for text in statements]
    check(statements, [(edge, edge) for _, edge in show(talkmap, conversations)])


@pytest.mark.parametrize("flags", [["--metadata-only"], ["--metadata-only", "--no-redact"], ["--rules", "rules.yaml"]])
@pytest.mark.parametrize("form", ["text", "jsonl", "har"])
def test_only_metadata(talkmap, calls, flags, form):
    (talkmap.folder / "rules.yaml").write_text("samplings: [{setting: {metadata_only: true}}]")
    output = talkmap.output("tail", "-r", calls, "--format", form, *flags)
    assert "/broken" in output and "503" in output
    assert not re.search("token|the body|shop.example|Content-Length", output)


@pytest.mark.daemon
def test_the_daemons_flag_outranks_its_rules(serve):
    samples = serve("--metadata-only").json("/api/v1/samples")["samples"]
    assert [(sample["uri"], sample["request"], sample["response"]) for sample in samples] == [
        (uri, None, None) for uri in ("/broken", "/missing", "/fine")]
