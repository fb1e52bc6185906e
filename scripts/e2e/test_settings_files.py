"""What a launched game reads back from its settings with GetPrivateProfileString."""

import shutil
import subprocess

import pytest

from world import Player, eventually

PROFILE = """version = 1
name = "Racer"
folder = "../racer"
client = {{ program = "racer.exe", arguments = ["settings", "{{settings}}"] }}
[settings]
file = {file}
set.Network = {{ Server = "{{host}}", Name = "{name}" }}
"""


@pytest.fixture
def player(homes, programs):
    player = Player(homes("cone"), 1, "Alice")
    # The test program takes its arguments in the ANSI code page, which varies here.
    player.folder = player.world.folder / "home"
    for directory in ["racer/cfg", "profiles"]:
        (player.folder / directory).mkdir(parents=True)
    shutil.copy(programs / "inspect32.exe", player.folder / "racer/racer.exe")
    return player


def write_game_files(player, settings, name, file=r"'cfg\racer.ini'"):
    shutil.rmtree(player.folder / "games", ignore_errors=True)
    (player.folder / "racer/cfg/racer.ini").write_bytes(settings)
    (player.folder / "profiles/racer.toml").write_text(PROFILE.format(file=file, name=name), encoding="utf-8")


def read_back(player):
    """Launches the game, and returns the values of Server, Name and Other that it read."""
    log = player.folder / "games/racer/game.log"
    log.unlink(missing_ok=True)
    player.vlan("launch", "Racer").succeeds()
    eventually(lambda: log.exists() and "done" in log.read_text(), lambda: player.status()["warnings"], 90)
    eventually(lambda: not player.status()["members"][0]["card"]["ready"], "the game to end")
    return [line[1:-1] for line in log.read_text(encoding="utf-8").splitlines() if line.startswith("[")]


def test_the_game_reads_the_profiles_values_and_its_own(player):
    player.host(env={"LC_ALL": "C.UTF-8"})
    body = "\r\nServer=192.168.0.5\r\nName=Old\r\nOther=José\r\n"
    for settings, name in [
        (f"[Network] ; LAN options{body}".encode("cp1252"), "Zoë €"),
        (f"[ Network ]{body}".encode("cp1252"), " spaced "),
        (f"[network] ; see [Video]{body}[Network]\r\nServer=1\r\n".encode("cp1252"), "a;b=c"),
        (f"[Video]\r[Network]{body}\x1a".replace("\n", "").encode("cp1252"), "Bob"),
        (f"[Network]{body}".encode("utf-8-sig"), "Юля"),
        (f"[Network]{body}".encode("utf-16"), "鮑"),
    ]:
        write_game_files(player, settings, name)
        assert read_back(player) == ["10.77.0.1", name, "José"], settings
        assert (player.folder / "racer/cfg/racer.ini").read_bytes() == settings

    write_game_files(player, b"", "Zoë")
    # The second launch starts from the first one's copy.
    assert [read_back(player), read_back(player)] == [["10.77.0.1", "Zoë", "missing"]] * 2

    write_game_files(player, b"[Network]\r\n", "Юля")
    assert "windows-1252, cannot hold `Name = Юля`" in player.fails("launch", "Racer")
    write_game_files(player, b"", "Bob", file=r'"cfg\racer.ini"')
    assert "line 6: it holds the control character \\r" in player.fails("launch", "Racer")
    player.vlan("leave").succeeds()
    assert "line 6" in player.fails("host", "--game", "Racer")


def test_values_are_written_in_the_code_page_of_the_players_locale(player, tmp_path):
    subprocess.run(["localedef", "-i", "ru_RU", "-f", "UTF-8", tmp_path / "ru_RU.UTF-8"], check=True)
    player.host(env={"LOCPATH": str(tmp_path), "LC_ALL": "ru_RU.UTF-8"})
    write_game_files(player, "[Network]\r\nOther=Иван\r\n".encode("cp1251"), "Юля")
    assert read_back(player) == ["10.77.0.1", "Юля", "Иван"]
