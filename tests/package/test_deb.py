"""The .deb holds all that talkmap needs."""
import gzip
import re
import subprocess

import pytest


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def deb(binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output_of("cpack", "--config", binary.with_name("CPackConfig.cmake"), "-B", folder)
    [path] = folder.glob("talkmap_*.deb")
    return path


@pytest.fixture(scope="module")
def usr(deb):
    output_of("dpkg-deb", "--extract", deb, deb.parent / "root")
    return deb.parent / "root/usr"


def test_documents(usr):
    assert b".TH " in gzip.decompress((usr / "share/man/man1/talkmap.1.gz").read_bytes())
    assert "complete " in (usr / "share/bash-completion/completions/talkmap").read_text()
    unit = (usr / "lib/systemd/system/talkmap.service").read_text()
    assert "ExecStart=/usr/bin/talkmap serve" in unit and "\nEnvironment=TALKMAP_FLAGS=--5xx\n" in unit
    assert "Apache License" in (usr / "share/doc/talkmap/copyright").read_text()
    assert "/api/v1/topology:" in (usr / "share/talkmap/openapi.yaml").read_text()
    assert {path.name for path in (usr / "share/talkmap/dashboards").iterdir()} == {"alerts.yaml", "grafana.json"}


def test_binary_loads_the_packaged_rules_away_from_the_checkout(deb, usr, checkout):
    talkmap, rules = usr / "bin/talkmap", sorted((usr / "share/talkmap/rules").rglob("*.*"))
    assert output_of("dpkg-deb", "--field", deb, "Version").strip() in output_of(talkmap, "--version", cwd="/")
    assert rules and [path.name for path in rules] == [path.name for path in sorted((checkout / "rules").rglob("*.*"))]
    for path in rules:
        output_of(talkmap, "check", path, cwd="/", env={})
    assert re.findall(r"path: \[(.*)\]", output_of("readelf", "--dynamic", talkmap)) == ["$ORIGIN/../lib/talkmap"]


def test_depends_on_every_library_that_it_links_and_does_not_bring(deb, usr):
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", output_of("dpkg-deb", "--field", deb, "Depends")))
    libraries = re.findall(r"Shared library: \[(.+)\]", output_of("readelf", "--dynamic", usr / "bin/talkmap"))
    assert "libbpf.so.1" in libraries
    for library in libraries:
        owners = {line.partition(":")[0] for line in output_of("dpkg-query", "--search", f"*/{library}").splitlines()}
        assert bool(owners & depends) != (usr / "lib/talkmap" / library).exists(), library


def test_binary_is_hardened(usr):
    assert re.search("Flags:.*NOW.*PIE", output_of("readelf", "--dynamic", usr / "bin/talkmap"))
    assert "__stack_chk_fail" in output_of("readelf", "--wide", "--dyn-syms", usr / "bin/talkmap")
