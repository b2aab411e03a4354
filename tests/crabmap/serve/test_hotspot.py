"""What scripts/install-jetson writes for the page."""

import configparser
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

PROGRAM = str(ROOT / ".venv/bin/crabmap")


def installer(*args):
    return subprocess.run([ROOT / "scripts/install-jetson", *args], capture_output=True, text=True)


def test_the_hotspot_is_wpa2_with_a_key_of_its_own():
    first, second = profiles = [configparser.ConfigParser() for _ in range(2)]
    for profile in profiles:
        profile.read_string(installer("--print-hotspot").stdout)
    security = first["wifi-security"]
    assert (first["wifi"]["mode"], security["key-mgmt"], security["proto"]) == ("ap", "wpa-psk", "rsn;")
    assert re.fullmatch(r"[a-z2-9]{12}", security["psk"])
    assert security["psk"] != second["wifi-security"]["psk"]
    assert f"--host {first['ipv4']['address1'].removesuffix('/24')} " in installer("--print-page-unit").stdout


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on PATH")
    (unit := tmp_path / "crabmap-page.service").write_text(installer("--print-page-unit", tmp_path / "my boat").stdout)
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


def test_the_unit_waits_for_the_address_and_then_serves(tmp_path):
    """With an `ip` that has the address at the second asking, and a program that prints its arguments."""
    asked = tmp_path / "asked"
    programs = {
        "ip": f'[ -e "{asked}" ] && echo wlan0; echo >>"{asked}"',
        "sleep": ":",
        "crabmap": 'printf "%s\\n" "$@"',
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o700)
    unit = installer("--print-page-unit", folder := tmp_path / "my boat").stdout.replace("\\\n", " ")
    line = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1].replace("$$", "$").replace(PROGRAM, "crabmap")
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    args = subprocess.run(shlex.split(line), capture_output=True, text=True, env=env, check=True).stdout.splitlines()
    assert args[:5] == ["serve", "--config", f"{folder}/boat.toml", "--db", f"{folder}/crabs.db"]
    assert asked.read_text() == "\n\n"


def test_a_mistyped_option_is_not_taken_for_a_folder():
    result = installer("--hotpsot")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "no option --hotpsot" in result.stderr


_NETWORKS = """
set -e
ip link set lo up
for name in wlan0:42 eth0:43; do
  unshare --net sleep 60 & echo $! >"${name%:*}"
  until [ "$(readlink /proc/$!/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.02; done
  ip link add name "${name%:*}" type veth peer name far netns $!
  ip address add "10.${name#*:}.0.1/24" dev "${name%:*}"
  ip link set "${name%:*}" up
  nsenter -t $! -n sh -ec "ip address add 10.${name#*:}.0.2/24 dev far; ip link set far up"
  nsenter -t $! -n ip route add default via "10.${name#*:}.0.1"
done >/dev/null
trap 'kill $(jobs -p)' EXIT
echo 1 >/proc/sys/net/ipv4/ip_forward
serve="import socket, time; held = [socket.create_server(('', port)) for port in (22, 80)]; time.sleep(60)"
"$PYTHON" -Sc "$serve" >/dev/null &
nsenter -t "$(cat eth0)" -n "$PYTHON" -Sc "$serve" >/dev/null &
reaches() { nsenter -t "$(cat wlan0)" -n timeout 1 bash -c ": </dev/tcp/$1" 2>/dev/null; }
for target in 10.42.0.1/80 10.42.0.1/22 10.43.0.2/80; do until reaches $target; do sleep 0.05; done; done
iptables --insert FORWARD --source 10.42.0.0/24 --jump ACCEPT  # as NetworkManager does
for _ in 1 2; do CONNECTION_ID=crabmap-hotspot sh firewall wlan0 pre-up; done
for target in 10.42.0.1/80 10.42.0.1/22 10.43.0.1/80 10.43.0.2/80; do if reaches $target; then echo $target; fi; done
"""


def test_a_phone_on_the_hotspot_reaches_the_page_and_nothing_else(tmp_path):
    """A phone, the Jetson and a camera, each in a network of its own. The phone first reaches them all."""
    private = ["unshare", "--map-root-user", "--net"]
    probe = "iptables -t mangle -L && ip link add type veth && echo 1 >/proc/sys/net/ipv4/ip_forward"
    if not shutil.which("unshare") or subprocess.run([*private, "sh", "-c", probe], capture_output=True).returncode:
        pytest.skip("it needs iptables, and the right to make networks")
    (tmp_path / "firewall").write_text(installer("--print-firewall").stdout)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHON": sys.executable}, "timeout": 50}
    reached = subprocess.run([*private, "bash", "-c", _NETWORKS], stdout=subprocess.PIPE, text=True, **options)
    assert reached.stdout.split() == ["10.42.0.1/80"]
