"""The demo in the browser."""
import os
import re
import signal
import socket
import subprocess

import pytest

from live.test_demo import leftovers
from sandbox import obstacle


@pytest.mark.skipif(bool(obstacle()), reason=str(obstacle()))
def test_the_printed_address_shows_the_shop_until_ctrl_c(page, checkout, binary, tmp_path):
    with subprocess.Popen([checkout / "tools/demo", "--browser"], stdout=subprocess.PIPE, text=True,
                          env=os.environ | {"TALKMAP": str(binary), "TMPDIR": str(tmp_path)}) as demo:
        try:
            address = re.fullmatch(r"(http://127\.0\.0\.1:(\d+)/#token=(\S+))\n", demo.stdout.readline())
            folder = next(tmp_path.glob("talkmap-*"))
            page.visit(address[1])
            for name in ("shopper.py", "nginx", "orders.py", "stock.py", "payments.py"):
                page.see(name)
            page.wait("a failure's body", lambda: "card gateway timed out" in page.run(
                "return fetch('api/v1/samples', {headers: {Authorization: `Bearer ${arguments[0]}`}})"
                ".then((answer) => answer.text())", address[3]))
            page.visit("about:blank")
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 130
    assert leftovers(folder) == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(address[2])))
