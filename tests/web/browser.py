"""Headless Chromium, and a page that is used as a person would: by visible text, roles and accessible names."""
import os
import re
import shutil
import time

try:
    from selenium import webdriver
    from selenium.common.exceptions import StaleElementReferenceException
    from selenium.webdriver.chrome.service import Service
except ImportError:
    webdriver = None

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--lang=en-US"]
LAPTOP = (1366, 768)
PATIENCE_SECONDS = 30


def missing():
    """Why no browser can run here, or None."""
    if not webdriver:
        return "Selenium is not installed (python3-selenium)"
    absent = [program for program in ("chromium", "chromedriver") if not shutil.which(program)]
    return f"{' and '.join(absent)} not found on PATH" if absent else None


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):  # its sandbox refuses root
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    """One tab. `driver` is Selenium's, for all that has no method here. Whatever finds something waits for it."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.allowed = driver, downloads, []
        driver.switch_to.new_window("tab")
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)})
        self.resize(*LAPTOP)
        self.prefer("light")

    def close(self):
        self.driver.close()
        self.driver.switch_to.window(self.driver.window_handles[0])
        self.driver.get_log("browser")

    def visit(self, url):
        """Loads it afresh, even if only its fragment is new."""
        self.driver.get("about:blank")
        self.driver.get(url)

    def open(self, daemon, role="operator", view=""):
        """Signs in. `view` is more of the fragment, as `key=value&key=value`."""
        self.visit(f"http://127.0.0.1:{daemon.port}/#token={daemon.token(role)}{view and '&'}{view}")

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def wait(self, what, condition):
        """Returns the first true result of `condition`, which may meet elements that a refresh has replaced."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                if result := condition():
                    return result
            except StaleElementReferenceException:
                pass
            time.sleep(0.05)
        raise AssertionError(f"waited in vain for {what}\nConsole: {self.complaints()}\nPage:\n{self.text()}")

    def all(self, selector, within=None):
        """The visible matches of a CSS selector, without waiting."""
        return self.run("return [...(arguments[1] ?? document).querySelectorAll(arguments[0])]"
                        ".filter((found) => found.checkVisibility())", selector, within)

    def find(self, selector, name=None, within=None):
        """The first visible match whose accessible name is `name`, a string or a compiled pattern to search for."""
        def is_named(found):
            return name.search(found.accessible_name) if isinstance(name, re.Pattern) else found.accessible_name == name

        return self.wait(f"{selector} named {name!r}", lambda: next(
            (found for found in self.all(selector, within) if name is None or is_named(found)), None))

    def button(self, name, within=None):
        return self.find("button, [role=button]", name, within)

    def field(self, name, within=None):
        return self.find("input, select, textarea", name, within)

    def sample(self, call):
        """Its row in the list. The endpoint's button has much the same name, and may be drawn first."""
        return self.find(".samples button", re.compile(re.escape(call)))

    def click(self, name, within=None):
        """Clicks a button, once it is enabled."""
        def attempt():
            button = self.button(name, within)
            return button.is_enabled() and not button.click()

        self.wait(f"{name!r} to be enabled", attempt)

    def click_sample(self, call):
        self.wait(f"the sample {call!r}", lambda: not self.sample(call).click())

    def fill(self, name, text, within=None):
        keys = webdriver.Keys
        self.field(name, within).send_keys(keys.CONTROL, "a", keys.NULL, keys.DELETE, text)

    def press(self, *keys):
        """Each is a character, or a name in Selenium's Keys such as "ENTER"."""
        webdriver.ActionChains(self.driver).send_keys(*(getattr(webdriver.Keys, key, key) for key in keys)).perform()

    def text(self, within=None):
        return self.run("return (arguments[0] ?? document.body).innerText", within)

    def see(self, text, within=None):
        self.wait(f"the text {text!r}", lambda: text in self.text(within))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def screenshot(self, path):
        assert self.driver.save_screenshot(str(path))

    def allow(self, pattern):
        """Excuses console errors that match, such as Chromium's own "status of 401" where a test provokes one."""
        self.allowed.append(pattern)

    def complaints(self):
        """The console's errors since the last call: exceptions, failed loads and violations of the policy."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if (entry["level"] == "SEVERE" or entry["source"] == "security")
                and not any(re.search(pattern, entry["message"]) for pattern in self.allowed)]
