"""The flame graph and the tree, on made-up profiles whose figures are exact."""
import json
import random
import re

HOSTILE = "<img src=x onerror=alert(1)>"
WINDOW = {"start": "2030-01-02T03:04:05Z", "end": "2030-01-02T03:04:35Z", "seconds": 30}
ANSWERING = """{
  const answers = %s, fetch = window.fetch;
  window.fetch = (url, options) => {
    const answer = answers[url.pathname.slice('/api/v1'.length)];
    return answer ? Promise.resolve(Response.json(answer)) : fetch(url, options);
  };
}"""


def profile_of(stacks, **fields):
    """A stack is ("a;b;c", count) or also has a dict of fields. A name that starts with "sys_" is the kernel's."""
    indexes = {}
    listed = [{"pid": 7, "process": "shop", "count": count, "duration_ms": count * 10,
               "frames": [indexes.setdefault(name, len(indexes)) for name in path.split(";")], **dict(*more)}
              for path, count, *more in stacks]
    frames = [{"name": name, "module": "shop", "kernel": name.startswith("sys_")} for name in indexes]
    return {"type": "ON_CPU", "frequency": 99, "window": WINDOW, "lost": 0, "cut": 0, "frames": frames,
            "stacks": listed, **fields}


def show(page, daemon, *profiles, view=""):
    """Opens the first of the profiles, which are those of the tasks 1, 2 and so on."""
    tasks = [{"id": str(number), "type": profile["type"], "state": "done", "trigger": None,
              "service": profile.get("service", "shop"), "profile": {"stacks": 1, "lost": 0, "cut": 0},
              **profile["window"]} for number, profile in enumerate(profiles, 1)]
    answers = {f"/tasks/{task['id']}/profile": profile for task, profile in zip(tasks, profiles)}
    source = ANSWERING % json.dumps(answers | {"/tasks": {"tasks": tasks}, "/profiles": {"services": []}})
    page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": source})
    page.open(daemon, "viewer", f"page=profiles&profile=1{view}")


def box(page, name):
    return page.find(f".flames [aria-label^={json.dumps(name + ':')}]")


def focused(page):
    return page.run("return document.activeElement.innerText")


def rows(page):
    return [row.split("\t") for row in page.text(page.find(".calls tbody")).strip().splitlines()]


def choose(page, menu, label):
    def find():
        return [option for option in page.field(menu).find_elements("tag name", "option") if label in option.text]

    page.wait(f"the option {label!r}", find)[0].click()


SHOP = profile_of([("main;parse;sys_read", 50), ("main;parse", 20), (f"main;{HOSTILE}", 30)],
                  lost=25, cut=2, notes=["<b>A note.</b>"])


def test_the_keyboard_moves_zooms_and_finds_and_the_address_holds_it(page, daemon):
    show(page, daemon, SHOP)
    for text in ("100 samples at 99 Hz", "25 stacks lost (20%)", "2 stacks cut", "<b>A note.</b>", HOSTILE):
        page.see(text)
    box(page, "all").send_keys("")
    page.press("DOWN", "DOWN", "RIGHT")
    assert focused(page) == HOSTILE
    page.press("LEFT", "ENTER", "/", *"READ")
    page.see("50% matched")
    page.press("ENTER", "n")
    assert focused(page) == "sys_read [k]"
    page.see("total 50% (50 samples) · self 50% (50 samples)")
    page.wait("the search in the address", lambda: "find=READ" in page.driver.current_url)

    page.driver.refresh()
    page.see("50% matched")
    assert box(page, "parse").size == box(page, "all").size and HOSTILE not in page.text()
    page.press("ESCAPE")
    page.see(HOSTILE)
    assert not page.run("return document.images.length")
    page.driver.back()
    page.wait("the zoom to return", lambda: HOSTILE not in page.text())


def test_the_tree_has_total_and_self_and_folds(page, daemon):
    show(page, daemon, SHOP)
    page.click("Tree")
    assert rows(page)[2:] == [["70 samples", "70%", "20 samples", "20%", "parseshop"],
                              ["50 samples", "50%", "50 samples", "50%", "sys_readkernel"],
                              ["30 samples", "30%", "30 samples", "30%", f"{HOSTILE}shop"]]
    page.find(".calls tbody tr").send_keys("")
    page.press("DOWN", "DOWN", "LEFT")
    assert len(rows(page)) == 4
    page.press("RIGHT", "ENTER")
    assert [row[-1] for row in rows(page)] == ["parseshop", "sys_readkernel"]
    assert "show=tree" in page.driver.current_url


def test_waits_go_by_duration_or_count_and_by_process(page, daemon):
    other = {"pid": 8, "duration_ms": 9000}
    show(page, daemon, profile_of([("often", 99, {"duration_ms": 1000}), ("long", 1, other)], type="OFF_CPU"), SHOP)
    assert "total 90% (9 s)" in box(page, "long").accessible_name
    assert "task 2" not in page.field("Compare with").text
    choose(page, "By", "Count")
    assert "total 1% (1 wait)" in box(page, "long").accessible_name
    choose(page, "Process", "pid 8")
    assert "total 100%" in box(page, "long").accessible_name and "often" not in page.text()
    page.open(daemon, "viewer", "page=profiles&profile=1&base=2")
    page.see("can't be compared")


def test_a_type_that_describes_its_columns_is_weighed_in_bytes(page, daemon):
    columns = [{"type": "objects", "unit": "count", "words": "object"},
               {"type": "space", "unit": "bytes", "words": "in use"}]
    stacks = [("small", 99, {"bytes": 1000000}), ("large", 1, {"bytes": 9000000})]
    show(page, daemon, profile_of(stacks, type="HEAP", frequency=0, by="bytes", columns=columns))
    page.see("100 objects, 10 MB in use")
    assert "total 90% (9 MB)" in box(page, "large").accessible_name and "Bytes" in page.field("By").text
    choose(page, "By", "Count")
    assert "total 1% (1 object)" in box(page, "large").accessible_name


def test_a_function_is_one_row_with_its_heaviest_line(page, daemon):
    profile = profile_of([("main;early", 10), ("main;late", 30)], method="perf events")
    for frame, line in zip(profile["frames"][1:], (12, 40)):
        frame |= {"name": "fill", "file": "cache.py", "line": line}
    show(page, daemon, profile, view="&show=tree")
    page.see("taken with perf events")
    assert [row[-1] for row in rows(page)] == ["all", "mainshop", "fillcache.py:40"]


def test_a_comparison_says_in_words_what_grew_and_shrank(page, daemon):
    show(page, daemon, SHOP, profile_of([("main;parse", 100), ("main;gone", 100)]))
    choose(page, "Compare with", "task 2")
    page.see("▲ +20.0 parse")
    page.see("▼ −50.0 gone")
    page.click("Tree")
    assert ["50%", "70%", "▲ +20.0", "50%", "20%", "▼ −30.0", "parseshop"] in rows(page)


def test_both_sides_are_named_and_the_older_is_the_baseline_until_they_swap(page, daemon):
    later = {key: str(value).replace("2030", "2031") for key, value in WINDOW.items()}
    show(page, daemon, SHOP, profile_of([("main;parse", 100)], service="cart", window=later))
    choose(page, "Compare with", "task 2")
    for text in ("Profile: cart · 2031", "Baseline: shop · 2030", "▲ +30.0 parse"):
        page.see(text)
    assert "later of the two" not in page.text()
    page.click("Swap")
    for text in ("Profile: shop · 2030", "Baseline: cart · 2031", "▼ −30.0 parse", "The baseline is the later"):
        page.see(text)


def test_a_comparison_fits_a_phone_and_a_zoomed_laptop(page, daemon):
    show(page, daemon, SHOP, SHOP | {"service": "a-service-with-a-long-name-of-many-words"}, view="&base=2")
    for width, height in (375, 667), (683, 384):
        page.resize(width, height)
        assert page.run("return arguments[0].getBoundingClientRect().right <= innerWidth", page.button("Swap"))
        assert page.run("arguments[0].scrollIntoView({block: 'end'});"
                        "const {x, y} = arguments[0].getBoundingClientRect();"
                        "return arguments[0].contains(document.elementFromPoint(x + 20, y + 20))", page.find(".canvas"))


def test_a_search_leads_out_of_the_zoom_to_its_matches(page, daemon):
    deep = ";".join(f"f{depth}" for depth in range(60))
    show(page, daemon, profile_of([("main;parse;scan", 60), (f"main;{deep};draw;write", 30), ("main;parse;log", 10)]))
    box(page, "parse").click()
    page.fill("Find a function", "scan")
    page.see("60% matched")
    assert "outside" not in page.text() and "Show the matches" not in page.text()
    page.fill("Find a function", "a")
    page.see("100% matched, some outside the zoom")
    page.fill("Find a function", "write")
    page.see("30% matched, all outside the zoom")
    page.click("Show the matches")
    assert page.run("const {x, y} = arguments[0].getBoundingClientRect();"
                    "return document.elementFromPoint(x + 5, y + 5) === arguments[0]", box(page, "write"))
    assert "outside" not in page.text()


def test_the_whole_is_all_of_it_whatever_its_fractions(page, daemon):
    show(page, daemon, profile_of([("main;nap", 1, {"duration_ms": 0.17})], type="OFF_CPU"), view="&find=nap")
    assert "total 100%" in box(page, "all").accessible_name
    page.click("Tree")
    assert rows(page) and "99.9%" not in page.text()


def test_twenty_thousand_stacks_make_few_elements_and_fit_a_laptop(page, daemon):
    chance = random.Random(8)
    stacks = [(";".join(f"f{depth}_{int(chance.expovariate(2))}" for depth in range(30)) + f";leaf{number}", 1)
              for number in range(20000)]
    show(page, daemon, profile_of(stacks))
    assert "20,000 samples" in box(page, "all").accessible_name
    assert page.run("return document.querySelectorAll('.flames *').length") <= 2500
    assert page.run("const {scrollWidth, scrollHeight} = document.documentElement;"
                    "return scrollWidth <= innerWidth && scrollHeight <= innerHeight")
    page.click("Tree")
    assert len(rows(page)) < 1000
    page.fill("Find a function", "leaf19999")
    page.wait("the path to the match", lambda: len(rows(page)) == 32)


def test_empty_states_say_what_to_do(page, daemon):
    page.allow("tasks/77 .* status of 404")
    show(page, daemon, profile_of([]))
    page.see("take a wall-time profile")
    page.open(daemon, "viewer", "page=profiles&profile=77")
    page.see("No such profile")
    page.click(re.compile("shop"))
    page.see("Too few samples")
