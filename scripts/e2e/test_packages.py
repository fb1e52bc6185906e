"""What people download, away from the checkout and with no special rights."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from prefixes import QUIET_WINE
from world import ROOT, SIGNAL

DIST = ROOT / "target/dist"
NOBODY = 65534


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def place():
    """Unlike pytest's own folders, this one can be reached by any user."""
    with tempfile.TemporaryDirectory(prefix="Zoë's gâmes ") as folder:
        os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


def test_each_way_to_install_runs_a_game_as_an_ordinary_user(place, homes, programs):
    assert run("sha256sum", "--check", "SHA256SUMS", cwd=DIST).count(": OK") == 3
    run("tar", "-xf", *DIST.glob("*.tar.gz"), "--strip-components=1", "--one-top-level=archive", cwd=place)
    run("dpkg", f"--root={place}/deb", "--force-depends", "--install", *DIST.glob("*.deb"))
    shutil.copytree(ROOT / "target/installed/bin", place / "cargo")
    for completions in ["archive/completions/vlan.bash", "deb/usr/share/bash-completion/completions/vlan"]:
        ask = 'source "$0"; COMP_WORDS=(vlan ho) COMP_CWORD=1; _vlan vlan ho vlan; echo $COMPREPLY'
        assert run("bash", "-c", ask, place / completions) == "host\n"

    world, game = homes("cone"), shutil.copy(programs / "net32.exe", place)
    env = QUIET_WINE | {"HOME": str(place), "PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
    for installed in ["archive", "deb/usr/bin", "cargo"]:

        def vlan(*args, installed=installed):
            user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            return world.start(1, *user, place / installed / "vlan", *args, env=env, cwd=place)

        vlan("host").expect("Your room is open")
        sink = vlan("run", game, "sink", "8035")
        sink.expect("ready", 240)
        vlan("run", game, "blurt", "10.77.0.1").succeeds()
        sink.expect("1048576 bytes")
        vlan("leave").succeeds()


def test_the_windows_program_under_wine_shares_a_room_with_a_linux_member(place, homes, programs):
    shutil.unpack_archive(*DIST.glob("*.zip"), place)
    (program,) = place.glob("*/vlan.exe")
    shutil.copy(programs / "bcryptprimitives.dll", program.parent)
    world = homes("cone", "cone")
    world.serve()
    alice, bob = world.players(2)

    def windows(*args):
        return bob.start("wine", program, *args, env={"VLAN_HOME": "", "LANG": "C.UTF-8"})

    invite = alice.host("--signal", SIGNAL)
    member = windows("join", invite, "--name", "Bob")
    member.expect("Connected to the host. Direct")
    command_line = bob.start("wine", programs / "inspect64.exe", "command-line", "vlan.exe").succeeds()
    assert f"join {'*' * len(invite)} --name Bob" in command_line
    for server, client, address in [
        (alice.run, lambda *game: windows("run", *game), 1),
        (lambda *game: windows("run", *game), alice.run, 2),
    ]:
        sink = server(programs / "net32.exe", "sink", "8035")
        sink.expect("ready")
        client(programs / "net64.exe", "blurt", f"10.77.0.{address}").succeeds()
        sink.expect("1048576 bytes")
    page = member.expect("<(http[^#]*)#")[1]
    assert "<title>vlan</title>" in bob.start("curl", "-sf", page).succeeds()
    windows("links", "on").succeeds()
    assert 'open -- "%1"' in bob.start("wine", "reg", "query", r"HKCU\Software\Classes\vlan", "/s").succeeds().replace(
        "\\", ""
    )
    windows("leave").succeeds()
    alice.member.expect("Bob left")
