"""Captures of calls between several hosts, which only their times and their headers tie together."""
from cli_support import ACK, FILE_HEADER, FIN, SYN, frame

BROWSER, FRONT, ORDERS, BANK = 1, 2, 3, 4
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


def traceparent(parent, trace_id=TRACE_ID):
    return f"traceparent: 00-{trace_id}-{parent:016x}-01\r\n"


def call(hosts, start, end, path, status=200, headers="", body="fine"):
    return hosts, start, end, f"GET {path} HTTP/1.1\r\n{headers}\r\n".encode(), (
        f"HTTP/1.1 {status} Status\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def capture_of(calls):
    """Each call has a connection of its own. Times are in seconds."""
    steps = []
    for number, (hosts, start, end, request, response) in enumerate(calls):
        sent, answered = 1 + len(request), 1 + len(response)
        own = [(start, True, SYN, 0, 0), (start, False, SYN | ACK, 0, 1), (start, True, ACK, 1, 1, request),
               (start, False, ACK, 1, sent), (end, False, ACK, 1, sent, response),
               (end, True, ACK | FIN, sent, answered), (end, False, ACK | FIN, answered, sent + 1)]
        steps += [(time, frame(time, (10000 + number, 8080), *step, hosts=hosts)) for time, *step in own]
    return FILE_HEADER + b"".join(packet for _, packet in sorted(steps, key=lambda step: step[0]))


def checkout(start=0.0, lookups=12, fails=True, headers=("", "", "")):
    """The front passes a request on to orders, which asks the bank `lookups` times and then has it charge."""
    return [call((BROWSER, FRONT), start, start + 0.5, "/buy?token=hunter2", 502 if fails else 200, headers[0],
                 "sorry"),
            call((FRONT, ORDERS), start + 0.01, start + 0.49, "/orders", 502 if fails else 200, headers[1], "no luck"),
            *(call((ORDERS, BANK), start + 0.02 + n / 1e4, start + 0.02005 + n / 1e4, f"/rates/{n}")
              for n in range(lookups)),
            call((ORDERS, BANK), start + 0.25, start + 0.45, "/charge", 503 if fails else 200, headers[2],
                 "gateway \x1b[31mdown")]
