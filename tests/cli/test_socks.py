"""What goes through a SOCKS proxy is read, and what the proxy refuses is a failure."""

import json

import pytest

from cli_support import ACK, FILE_HEADER, SYN, frame

CALL = [b"GET /inside HTTP/1.1\r\n\r\n", b"HTTP/1.1 204 No Content\r\n\r\n"]
OPEN = [b"\5\2\0\2", b"\5\0"]
LOGIN = [b"\5\1\2", b"\5\2", b"\1\3kim\7hunter2"]
BY_NAME, GRANTED = b"\5\1\0\3\7db.test\0\x50", b"\5\0\0\1" + bytes(6)
OLD_BY_NAME, OLD_GRANTED = b"\4\1\0\x50\0\0\0\1kim\0db.test\0", b"\0\x5a" + bytes(6)


def talk(talkmap, turns, piece=1000, pause=0):
    """The edge and the samples of a connection whose ends take turns. None is a packet that was not captured."""
    ports, sent = (40000, 1080), [1, 1]
    frames = [frame(0, ports, True, SYN, 0, 0), frame(0, ports, False, SYN | ACK, 0, 1)]
    for number, message in enumerate(turns):
        side = number % 2
        sent[side] += 10 * (message is None)
        for start in range(0, len(message or b""), piece):
            part = message[start:start + piece]
            frames.append(frame(number / 100, ports, not side, ACK, sent[side], sent[not side], part))
            sent[side] += len(part)
    frames.append(frame(1 + pause, ports, True, ACK, *sent))
    (talkmap.folder / "socks").write_bytes(FILE_HEADER + b"".join(frames))
    graph = talkmap.output("map", "-r", "socks", "--format", "json")
    samples = talkmap.output("tail", "-r", "socks", "--5xx", "--format", "jsonl", "--no-redact")
    assert "hunter2" not in graph + samples
    return json.loads(graph)["edges"][0], [json.loads(line) for line in samples.splitlines()]


@pytest.mark.parametrize("piece", [1, 1000])
@pytest.mark.parametrize("handshake", [
    [b"\4\1\0\x50\xc0\0\2\7\0", OLD_GRANTED],
    [OLD_BY_NAME, OLD_GRANTED],
    [*OPEN, b"\5\1\0\1\xc0\0\2\7\0\x50", b"\5\0\0\4" + bytes(18)],
    [*LOGIN, b"\1\0", BY_NAME, b"\5\0\0\3\2me\0\1"],
    [b"\5\1\0" + BY_NAME, b"\5\0" + GRANTED],
    [*OPEN, BY_NAME, GRANTED, OLD_BY_NAME, OLD_GRANTED],
], ids=["4", "4a", "5", "password", "hurried", "chained"])
def test_the_tunnel_is_read_and_the_handshake_is_no_call(talkmap, handshake, piece):
    edge, _ = talk(talkmap, handshake + CALL, piece)
    assert (edge["protocol"], edge["status"], edge["trouble"]) == ("http1", {"204": 1}, [])
    assert edge["request_bytes"] == len(b"".join((handshake + CALL)[::2]))


@pytest.mark.parametrize("handshake", [[*OPEN, BY_NAME, None], [*OPEN, BY_NAME + CALL[0], GRANTED + CALL[1]]],
                         ids=["gap", "early data"])
def test_a_tunnel_whose_start_is_unread_is_joined_late(talkmap, handshake):
    edge, _ = talk(talkmap, handshake + CALL)
    assert (edge["status"], edge["trouble"]) == ({"204": 1}, [])


def test_a_server_name_is_not_given_to_the_proxy(talkmap):
    def counted(size, body):
        return len(body).to_bytes(size, "big") + body

    name = b"\0\0" + counted(2, counted(2, b"\0" + counted(2, b"far.test")))
    hello = b"\x16\3\1" + counted(2, b"\1" + counted(3, b"\3\3" + bytes(33) + b"\0\2\x13\1\1\0" + counted(2, name)))
    for turns, named in [([hello], True), ([*OPEN, BY_NAME, GRANTED, hello], False)]:
        assert talk(talkmap, turns)[0]["protocol"] == "tls"
        assert ("far.test" in talkmap.output("map", "-r", "socks", "--format", "json")) == named


@pytest.mark.parametrize("turns, status, endpoint", [
    ([OLD_BY_NAME, b"\0\x5b" + bytes(6)], "REJECTED", "CONNECT db.test:80"),
    ([*LOGIN, b"\1\0", BY_NAME, b"\5\5\0\1" + bytes(6)], "REFUSED", "CONNECT db.test:80"),
    ([*OPEN, b"\5\1\0\4" + bytes(15) + b"\1\0\x50", b"\5\4\0\1" + bytes(6)], "HOST_UNREACHABLE", "CONNECT [::1]:80"),
])
def test_a_refused_connect_is_an_error(talkmap, turns, status, endpoint):
    edge, samples = talk(talkmap, turns)
    assert (edge["protocol"], edge["status"], edge["trouble"]) == ("socks", {status: 1}, ["errors"])
    assert [each["name"] for each in edge["endpoints"]] == [endpoint]
    assert len(samples) == 1


@pytest.mark.parametrize("turns", [[*LOGIN, b"\1\1"], [b"\5\1\0", b"\5\xff"]])
def test_a_refused_login_is_no_call(talkmap, turns):
    edge, samples = talk(talkmap, turns)
    assert (edge["calls"], edge["trouble"]) == (0, ["refused_logins"])
    assert [sample["reason"] for sample in samples] == ["login"]


@pytest.mark.parametrize("turns, pause, trouble", [
    ([*OPEN, BY_NAME], 6, ["waiting"]), (OPEN[:1], 70, ["unanswered", "waiting"]), (OPEN, 70, [])])
def test_a_proxy_that_hangs(talkmap, turns, pause, trouble):
    assert talk(talkmap, turns, pause=pause)[0]["trouble"] == trouble


def test_a_lookalike_is_unknown(talkmap):
    edge, _ = talk(talkmap, [b"\5\1\0", b"what?"], pause=70)
    assert (edge["protocol"], edge["trouble"]) == ("unknown", [])
