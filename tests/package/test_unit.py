"""systemd accepts the unit, and rates it as well confined."""
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")


@pytest.fixture
def unit(checkout, binary, tmp_path):
    text = (checkout / "tools/systemd/talkmap.service").read_text()
    (tmp_path / "talkmap.service").write_text(text.replace("/usr/bin/talkmap", str(binary.resolve())))
    return tmp_path / "talkmap.service"


def analyze(*arguments):
    result = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_every_setting_is_understood(unit):
    assert "talkmap" not in analyze("verify", "--man=no", unit)


def test_exposure_is_at_most_2_5_of_10(unit):
    analyze("security", "--offline=true", "--threshold=25", unit)


def test_it_gives_up_restarting(unit):
    """systemd counts starts only within its interval, which by default is shorter than five restarts take."""
    settings = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)

    def seconds(name):
        return int(analyze("timespan", settings[name]).split()[3]) / 1e6

    assert int(settings["StartLimitBurst"]) * (seconds("RestartSec") + 30) < seconds("StartLimitIntervalSec")
