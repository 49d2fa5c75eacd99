"""Profiles on the page, taken by a daemon from a program whose split of time is known."""
import gzip
import re
import subprocess
from urllib.parse import urlencode

import pytest

from .test_profile_view import box, choose
from .test_shell import address
from .test_tasks import new_task, refused

# It connects once, to be on the map, and then works and naps by turns.
SHOP = r"""
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>
#define SPIN(parts) for (volatile long n = 0; n < 1000000L * (parts); n++)
void parse(void) { SPIN(PARSE); }
void render(void) { SPIN(10 - PARSE); }
void nap(void) { usleep(5000); }
int main(void)
{
    struct sockaddr_in to = {AF_INET, htons(8000), {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (struct sockaddr *)&to, sizeof to) || write(server, "GET / HTTP/1.1\r\n\r\n", 18) < 0)
        return 1;
    for (alarm(300);; nap())
        parse(), render();
}
"""


@pytest.fixture
def shop(bench):
    """`shop(N)` starts a build that spends N tenths of its CPU time in parse."""
    def start(tenths):
        program = bench.sandbox.folder / f"build{tenths}" / "shop"
        program.parent.mkdir()
        subprocess.run(["cc", f"-DPARSE={tenths}", "-Wl,--build-id", "-xc", "-o", program, "-"],
                       input=SHOP, text=True, check=True)
        return bench.sandbox.start(program)

    bench.server(8000)
    return start


def share(page, name):
    return float(re.search(r"total [<>]?([\d.]+)%", box(page, name).accessible_name)[1])


def work(page, process, seconds):
    """Waits until it has used that much more CPU time."""
    def used():
        with open(f"/proc/{process.pid}/schedstat") as figures:
            return int(figures.read().split()[0]) / 1e9

    goal = used() + seconds
    page.wait("the program to work", lambda: used() > goal)


def download(page, label, pattern):
    page.click(label)
    return page.wait(pattern, lambda: next((path.read_bytes() for path in page.downloads.glob(pattern)), None))


def set_offline(page, offline):
    page.driver.execute_cdp_cmd("Network.enable", {})
    page.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/*"] if offline else []})


def type_window(page, row, start, end):
    form = page.find("form", row)
    page.run("arguments[0].value = arguments[2]; arguments[1].value = arguments[3]",
             page.field("From", form), page.field("To", form), start, end)
    return form


def open_node(page, daemon, role):
    page.open(daemon, role)
    page.find("#map [role=button]", re.compile("^shop(?!.*server)")).send_keys("\n")


def test_a_node_is_profiled_and_the_result_downloads(page, daemon, shop):
    process = shop(8)
    open_node(page, daemon, "viewer")
    assert not page.button("Profile this").is_enabled()
    page.see("viewer's token", page.find("#profile-reason"))

    open_node(page, daemon, "operator")
    choose(page, "Kind of profile", "Go: from its own pprof (unavailable)")
    page.see("Go", page.find("#profile-reason"))
    assert not page.button("Profile this").is_enabled()
    choose(page, "Event", "Goroutines")
    page.wait("a snapshot to have no duration", lambda: not page.all("select[name=duration]"))
    choose(page, "Kind of profile", "On-CPU")
    choose(page, "Duration", "5 min")
    page.click("Profile this")
    page.find("progress")
    page.see("of 300 s")
    work(page, process, 1.5)
    page.click("Stop and show")
    assert share(page, "parse") > 50 > share(page, "render")
    page.see("at 99 Hz")
    assert "exited" not in page.text()
    assert b"main;parse " in download(page, "Folded", "*.folded")
    assert b"parse" in gzip.decompress(download(page, "pprof", "*.pb.gz"))
    assert b"<svg" in download(page, "SVG", "*.svg")

    page.click("Map")
    process.kill()
    process.wait()
    page.allow("tasks .* status of 400")
    page.click("Profile this")
    page.see("no such process", page.find("#profile-reason"))
    page.click("← All edges")
    page.see("On-CPU profile", page.find(".task-card"))
    page.click("Open")
    box(page, "parse")


def test_the_dialog_starts_an_off_cpu_task(page, daemon, shop):
    process = shop(1)
    dialog = new_task(page, daemon)
    page.field("Off-CPU", dialog).click()
    refused(page, "Name the process")
    assert "URI pattern" not in page.text(dialog)
    page.fill("Process", str(process.pid), dialog)
    page.fill("Duration", "2s", dialog)
    page.click("Create")
    page.click("Open")
    assert share(page, "nap") > 50
    page.see("blocked")


def test_a_fired_task_shows_its_cause(page, daemon, shop):
    checker = {"type": "PROCESS_THREAD_COUNT", "threshold": 1, "period": 1, "count": 1}
    daemon.api("/policies/shop", "PUT", {"duration": "1s", "policy": [{"type": "ON_CPU", "checkers": [checker]}]})
    shop(5)
    page.open(daemon, "viewer")
    cause = "Fired by the policy for shop: thread count was 1, with a threshold of 1."
    page.see(cause, page.find(".task-card"))
    page.click("Open")
    page.see(cause, page.find("#profiles"))
    page.find("a", "the policy for shop").click()
    page.see("Fired once", page.find("#policies"))


def test_the_event_selector_moves_between_always_on_profiles(page, serve, shop):
    shop(5)
    daemon = serve("--profile-every", "1s", "--profile-event", "wall")
    page.wait("both events", lambda: any(version["events"] == ["CPU", "WALL"] and each["service"] == "shop"
                                         for each in daemon.api("/profiles")["services"]
                                         for version in each["versions"]))
    page.open(daemon, "viewer", "page=profiles&service=shop")
    page.see("of CPU")
    choose(page, "Event", "Wall time")
    page.see("of wall time")
    assert b"main;nap;" in download(page, "Folded", "*.folded")


def test_two_versions_and_two_windows_compare(page, serve, shop):
    page.allow("profiles/shop.* status of 404")
    daemon = serve("--profile-every", "1s")

    def samples(count):
        versions = [each for service in daemon.api("/profiles")["services"] if service["service"] == "shop"
                    for each in service["versions"]]
        if len(versions) < count:
            return 0
        stacks = daemon.api(f"/profiles/shop?version={versions[-1]['version']}")["stacks"]
        return sum(stack["count"] for stack in stacks)

    for count, tenths in enumerate((1, 9), 1):
        process = shop(tenths)
        page.wait("enough samples", lambda: samples(count) >= 60)
        process.kill()
    old, new = next(each for each in daemon.api("/profiles")["services"] if each["service"] == "shop")["versions"]
    page.open(daemon, "viewer", "page=profiles")
    page.click(re.compile("^shop.*2 versions"))
    choose(page, "Compare with", new["version"][:12])
    page.see(f"Baseline: shop {old['version'][:12]}")
    for _ in range(2):
        page.wait("parse to have grown", lambda: re.search(r"▲ \+[5-9]\d\.\d parse", page.text()))
        assert re.search(r"▼ −[5-9]\d\.\d render", page.text())
        page.driver.refresh()
    assert b"render" in download(page, "SVG", "*.svg")

    choose(page, "Compare with", "Another window")
    page.wait("a baseline of all versions", lambda: "base_version" not in address(page))
    baseline = type_window(page, "Baseline", "2001-01-01T00:00", "2001-01-02T00:00")
    page.click("Apply", baseline)
    page.see("Nothing was recorded in the baseline's window")
    page.click("Latest", baseline)
    page.see("▲")


def test_the_default_windows_share_no_recording_and_apply_takes_both_rows(page, serve, shop):
    def recorded(**window):
        services = daemon.api(f"/profiles?{urlencode(window)}")["services"]
        return sum(each["versions"][0]["profiles"] for each in services if each["service"] == "shop")

    def assert_apart():
        page.see("Baseline: shop")
        place = address(page)
        own, base = (recorded(**{"from": place[f"{side}start"], "to": place[f"{side}end"]}) for side in ("", "base_"))
        assert own and base and own + base == recorded(**{"from": place["base_start"], "to": place["end"]})
        assert "in both windows" not in page.text()
        return place

    page.allow("profiles/shop.* status of 404")
    shop(5)
    daemon = serve("--profile-every", "1s")
    page.wait("three recordings", lambda: recorded() >= 3)
    page.open(daemon, "viewer", "page=profiles&service=shop")
    choose(page, "Compare with", "Another window")
    place = assert_apart()
    page.click("Apply")
    assert address(page) == place
    page.click("Swap")
    page.see("The baseline is the later")
    assert (address(page)["base_start"], address(page)["end"]) == (place["start"], place["base_end"])

    profile = type_window(page, "Profile", "2002-06-01T00:00", "2099-06-01T00:00")
    type_window(page, "Baseline", "2001-06-01T00:00", "2000-06-01T00:00")
    page.click("Apply", profile)
    page.see("must end after it begins", page.find("form", "Baseline"))
    baseline = type_window(page, "Baseline", "2001-06-01T00:00", "2098-06-01T00:00")
    page.click("Apply", profile)
    page.see("Some recordings are in both windows")
    assert [address(page)[key][:4] for key in ("start", "base_start")] == ["2002", "2001"]
    page.click("Latest", baseline)
    page.wait("other windows", lambda: not address(page)["base_start"].startswith("2001"))
    assert_apart()


def test_errors_go_when_the_daemon_is_back_and_an_exit_is_told(page, daemon, shop):
    def fails_while_away(button):
        page.button(button)
        set_offline(page, True)
        page.see("The profiles can't be listed")
        page.click(button)
        page.see("That failed: the daemon can't be reached")
        set_offline(page, False)
        page.wait("the errors to go", lambda: "can't be" not in page.text())

    process = shop(5)
    task = daemon.api("/tasks", "POST", {"type": "ON_CPU", "pid": process.pid, "duration": "5m"}, 201)
    fast_clock = "{ const now = Date.now; Date.now = () => now() + 3600000; }"
    page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": fast_clock})
    page.open(daemon, view=f"page=profiles&profile={task['id']}")
    page.see("of 300 s")
    fails_while_away("Stop and show")
    work(page, process, 0.2)
    process.kill()
    page.see(f"Process {process.pid} exited during the profile.")
    fails_while_away("SVG")

    page.open(daemon, view="page=profiles")
    entry = page.button(re.compile("On-CPU"))
    set_offline(page, True)
    entry.click()
    page.see("The profile can't be read")
    set_offline(page, False)
    box(page, "main")
