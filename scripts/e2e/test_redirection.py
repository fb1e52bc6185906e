"""Getting the DLL into a game, by every way in."""

import re
import shutil
import signal
import subprocess

import pytest

from world import Player, eventually


def listening(player):
    return [
        activity["port"] for activity in player.status()["members"][0]["activities"] if "listen" in activity["kind"]
    ]


@pytest.fixture
def folder(tmp_path, programs):
    return shutil.copytree(programs, tmp_path / "my gâmes")


@pytest.mark.parametrize("bits", [32, 64])
def test_run_passes_everything_on_and_leaves_the_folder_alone(alone, folder, bits):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    game = alone.run(f"old{bits}.exe", "two words", 'a"b', "", "--trace", cwd=folder, env={"GREETING": "hello"})
    game.tell("42")
    assert game.wait() == 42, game.output
    assert re.findall(r"argument \[(.*)\]", game.output) == ["two words", 'a"b', "", "--trace"]
    assert re.search(r"folder .*\\my g.+mes\nvariable hello\non standard error", game.output)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


@pytest.mark.parametrize(("parent", "child"), [(32, 32), (32, 64), (64, 32)])
def test_own_dlls_and_children_are_redirected_and_outlive_their_parent(alone, folder, parent, child):
    game = alone.run(f"ways{parent}.exe", f"net{child}.exe sink 8035", cwd=folder)
    eventually(lambda: listening(alone) == [8035], lambda: game.output, 60)
    alone.run(folder / "net32.exe", "blurt", "127.0.0.1").succeeds()
    assert game.wait() == 7 and "1048576 bytes" in game.output


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_ending_run_ends_the_game(alone, programs, how):
    game = alone.run(programs / "net32.exe", "sink", "8035")
    eventually(lambda: alone.status()["server"] == "10.77.0.1:8035", "the server", 60)
    # Other tests run the same program meanwhile, in namespaces of their own.
    search = ["pgrep", "--ns", str(alone.member.popen.pid), "--nslist", "net", "--full", "net32.exe sink"]

    def is_running():
        return subprocess.run(search, capture_output=True, check=False).returncode == 0

    assert is_running()
    game.popen.send_signal(how)
    eventually(lambda: not is_running(), "its end")
    assert alone.status()["server"] is None


def test_a_game_that_cannot_be_redirected_does_not_start(homes, folder):
    alice = Player(homes("cone"), 1, "Alice")

    def failure(program):
        game = alice.run(program, cwd=folder)
        assert game.wait() != 0 and "argument" not in game.output
        return game.output

    assert "not in a room" in failure("old32.exe")
    alice.host()
    (folder / "early32.dll").unlink()
    (folder / "notes.exe").write_text("MZ, but no program")
    assert "could not be loaded" in failure("ways32.exe")
    assert "not a 32-bit or 64-bit Windows program" in failure("notes.exe")
    assert "cannot start" in failure("missing.exe")
    # A member that does not complete the handshake.
    alice.member.popen.send_signal(signal.SIGSTOP)
    assert "was not started" in failure("old32.exe")


@pytest.mark.parametrize("bits", [32, 64])
def test_a_shim_redirects_a_game_that_vlan_did_not_start(homes, folder, bits):
    alice = Player(homes("cone"), 1, "Alice")
    before = set(folder.iterdir())
    alice.vlan("shim", folder, "--bits", bits).succeeds()

    def play(*command):
        game = alice.start(*command, cwd=folder, stdin=subprocess.DEVNULL)
        return game.wait(), game.output

    code, output = play("wine", f"old{bits}.exe")
    assert code == 1 and "no network: 10091" in output and "not in a room" in output
    assert "not in a room" in (folder / "vlan-shim.txt").read_text()
    alice.host()
    assert play("wine", f"old{bits}.exe")[0] == 0
    assert play("wine", f"ways{bits}.exe") == (0, "")
    assert alice.run(f"ways{bits}.exe", cwd=folder).succeeds() == ""
    alice.vlan("shim", folder, "--remove").succeeds()
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize("bits", [32, 64])
def test_a_shim_is_refused_for_a_game_that_would_not_load_it(homes, programs, tmp_path, bits):
    alice, directory = Player(homes("cone"), 1, "Alice"), tmp_path / "game"
    directory.mkdir()

    def add_program(name):
        return shutil.copy(programs / f"{name}{bits}.exe", directory)

    add_program("inspect")
    assert f'"inspect{bits}.exe": it does not import wsock32.dll' in alice.fails("shim", directory)
    bypassing, reason = add_program("net"), f'"net{bits}.exe": it uses ws2_32.dll and does not import wsock32.dll'
    for options in [[], ["--bits", bits]]:
        assert reason in alice.fails("shim", directory, *options)
    covered = add_program("old")
    for path in [directory, bypassing]:
        assert reason in alice.fails("shim", path)
    assert not (directory / "wsock32.dll").exists()

    placed = alice.vlan("shim", covered).succeeds()
    assert f'Placed wsock32.dll for "old{bits}.exe", which' in placed and reason in placed
    alice.start("wine", covered).expect("no network: 10091")
    alice.vlan("shim", covered, "--remove").succeeds()


def test_a_shim_never_replaces_anothers_file(alone, folder):
    theirs = folder / "WSOCK32.DLL"
    theirs.write_text("another wrapper")
    for flags in [["--bits", "32"], ["--remove"]]:
        attempt = alone.vlan("shim", folder, *flags)
        assert attempt.wait() == 1 and "left alone" in attempt.output
    assert theirs.read_text() == "another wrapper" and not (folder / "wsock32.dll").exists()


def test_the_parts_import_only_what_every_windows_and_wine_has(alone, programs):
    alone.run(programs / "ways32.exe").succeeds()
    allowed = {"kernel32", "msvcrt", "ntdll", "api-ms-win-core-synch-l1-2-0", "ws2_32"}
    parts = list(alone.folder.glob("parts/*/*"))
    assert len(parts) == 4
    for part in parts:
        headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", part], text=True)
        imports = set(re.findall(r"dll name: (.*)\.dll", headers.lower()))
        assert "kernel32" in imports and imports <= allowed | {"dnsapi", "iphlpapi", "mswsock", "user32"}


def test_a_home_may_have_any_name(homes, programs):
    """No legacy code page spells the first, and Wine gives the other two one short name."""
    world, names = homes("cone"), ["Боб 鮑", "player 180", "player 820"]
    for name in names:
        (world.folder / name).mkdir()
    for name in names:
        player = Player(world, 1, "Alice")
        player.folder = world.folder / name
        player.host()
        player.run(programs / "net32.exe", "sink", "8035").expect("ready")
