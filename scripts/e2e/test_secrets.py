"""Invites and tokens stay out of the process list, and out of the programs that vlan starts."""

import shutil
import subprocess
from pathlib import Path

from browser import script
from world import SIGNAL, Player, eventually

SECRETS = {
    name: f"secret-of-{name}" for name in ["VLAN_HOST_TOKEN", "VLAN_OIDC_TOKEN", "VLAN_STORE", "VLAN_TURN_SECRET"]
}


def read_process_files(player, name):
    """The contents of /proc/PID/`name` for each process in the player's network namespace, by PID."""
    pids = subprocess.check_output(["ip", "netns", "pids", f"{player.world.prefix}-{player.home}"], text=True)
    contents = {}
    for pid in pids.split():
        try:
            contents[int(pid)] = Path(f"/proc/{pid}/{name}").read_text(errors="replace")
        except (FileNotFoundError, ProcessLookupError):
            continue  # It has exited since it was listed.
    return contents


def test_no_secret_is_in_the_environment_of_a_game_or_of_wine(homes, programs):
    alice = Player(homes("cone"), 1, "Alice")
    alice.host(env=SECRETS)
    game = alice.run(programs / "net32.exe", "sink", "8035", env=SECRETS)
    game.expect("ready")
    environments = read_process_files(alice, "environ")
    children = [text for pid, text in environments.items() if pid not in [alice.member.popen.pid, game.popen.pid]]
    assert len(children) >= 3 and not any("secret-of-" in text or "VLAN_TICKET" in text for text in children)
    assert list(alice.folder.glob("parts/*/ticket-*")) == []

    printed = alice.run("cmd", "/c", "set", env=SECRETS).succeeds()
    assert "VLAN_HOME=" in printed and "secret-of-" not in printed

    (alice.folder / "profiles").mkdir()
    profile = "version = 1\nname = 'Ways'\nclient = { program = 'ways32.exe', arguments = ['cmd /c exit'] }\n"
    (alice.folder / "profiles/ways.toml").write_text(profile)
    alice.vlan("games", "--add", programs / "ways32.exe").succeeds()
    alice.vlan("launch", "Ways").succeeds()
    # It exits with 7 only after it has checked its environment.
    assert "stopped with code 7" in eventually(lambda: alice.status()["warnings"], "the game to end", 90)[0]


def test_a_shim_removes_the_secrets_that_another_launcher_passed_on(alone, programs, tmp_path):
    for name in ["ways32.exe", "early32.dll"]:
        shutil.copy(programs / name, tmp_path)
    alone.vlan("shim", tmp_path).succeeds()
    assert alone.start("wine", tmp_path / "ways32.exe", env=SECRETS).succeeds() == ""


def test_no_secret_stays_in_the_process_list(homes):
    world = homes("cone", "cone")
    server = world.serve("--host-token=sesame")
    alice, bob = world.players(2)
    invite = alice.host("--signal", SIGNAL, "--host-token", "sesame")
    bob.member = bob.vlan("join", invite[:60], invite[60:], "--name", "Bob")
    bob.member.expect("Connected to the host")
    for process, expected in [
        (server, "\0--host-token=******\0"),
        (alice.member, "\0--host-token\0******\0"),
        (bob.member, f"\0join\0{'*' * 60}\0{'*' * (len(invite) - 60)}\0--name\0Bob\0"),
    ]:
        assert Path(f"/proc/{process.popen.pid}/cmdline").read_text().endswith(expected)
    bob.vlan("leave").succeeds()

    # A link starts vlan, which starts a browser.
    script(world.folder / "tools/xdg-open", f"{{ env; echo done; }} >{world.folder}/environment; sleep 60")
    bob.vlan("open", "--", f"vlan:{invite}", env=SECRETS | {"PATH": f"{world.folder}/tools:/usr/sbin:/usr/bin"})
    environment = world.folder / "environment"
    eventually(lambda: environment.exists() and environment.read_text().endswith("done\n"), "the browser")
    command_lines = "".join(read_process_files(bob, "cmdline").values())
    assert "#token=" in command_lines and invite[-20:] not in command_lines
    assert "secret-of-" not in environment.read_text()
