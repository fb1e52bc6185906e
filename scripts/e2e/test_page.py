"""The page in real Chromium. Its screenshots stay in target/e2e/page."""

import json
import os
import pty
import re
import shutil
import time

from playwright.sync_api import expect

import services
from browser import Display, script
from world import SERVER, SIGNAL, Player, eventually, faked_clock, packets, third_party

LIQUID_WAR_SETTINGS = "[MAIN]\nDUMMY = 5003000\nFULLSCREEN = 0\nGAME_TIME = 0\nWAVE_ON = 0\nLW6_ADVERTISING_SKIP = 1\n"
LIQUID_WAR_SETTINGS += "SERVER_ADDRESS = 192.0.2.9\n[PLAYER_NAME]\n0 = {}\n"


def holds(file, pattern, seconds=90):
    def text():
        return file.read_text(errors="replace") if file.exists() else ""

    eventually(lambda: re.search(pattern, text()), lambda: f"{pattern} in {file}:\n{text()[-2000:]}", seconds)


def test_a_liquid_war_party_from_the_page(homes, desks):
    world = homes("cone", "cone", DELAY_MS="7")
    world.serve()
    players, displays = world.players(2), [Display(world), Display(world)]
    alice, bob = (desks(player, display.env) for player, display in zip(players, displays, strict=True))
    games = [shutil.copytree(third_party("liquid-war"), world.folder / f"{each.name}'s gâmes") for each in players]
    for game, player in zip(games, players, strict=True):
        (game / "data/lwwin.cfg").write_text(LIQUID_WAR_SETTINGS.format(player.name))

    alice.pick(games[0] / "lwwin.exe")
    alice.fill("Room name", "Molten Moon")
    alice.page.get_by_role("combobox", name="Teams").select_option("2")
    alice.choose("My server")
    alice.fill("Server", f" {SERVER}:8080 ")
    alice.choose("Public listing")
    alice.look("host")
    alice.press("Create room")
    alice.sees("10.77.0.1:8035")

    bob.choose("Browse")
    bob.fill("Server", SIGNAL)
    bob.press("Show rooms")
    bob.sees("Liquid War · hosted by Alice")
    bob.look("browse")
    bob.press("Ask to join Molten Moon")
    bob.sees("Waiting for host approval")
    bob.look("waiting")
    alice.sees("asks to join")
    alice.look("request")
    alice.press("Accept Bob")
    bob.sees("The host plays Liquid War")
    expect(bob.page.get_by_role("button", name="Launch game")).to_be_disabled()
    bob.look("friend")
    bob.pick(games[1] / "lwwin.exe")

    served = players[0].folder / "games/liquid-war/server.log"
    for desk, game, display in zip([alice, bob], games, displays, strict=True):
        desk.press("Launch Liquid War")
        holds(game / "data/lwwin.log", "Changing video mode.*success")
        display.type("Down", "Return", "Return")  # Net game, Start game
        holds(served, desk.player.name, 30)
    holds(served, "Game start")
    started = time.monotonic()
    holds(served, "Game over", 120)
    assert time.monotonic() - started > 14, "a dropped connection also ends in Game over, only sooner"
    alice.sees("2 / 2")
    alice.look("playing")
    for game, player in zip(games, players, strict=True):
        assert (game / "data/lwwin.cfg").read_text() == LIQUID_WAR_SETTINGS.format(player.name)

    alice.press("Kick Bob")
    bob.sees("Removed by host.")
    bob.look("kicked")
    alice.press("End room")
    alice.confirm("End room")
    alice.sees("You ended the room.")
    alice.page.reload()
    expect(alice.page.get_by_role("combobox", name="Game")).to_have_value("Liquid War")


def test_a_private_room_by_link_with_a_game_of_ones_own(homes, desks, programs):
    world = homes("cone")
    alice, friend = desks(Player(world, 1, "Alice")), desks(Player(world, 1, "Bob"))
    name, title = "<img src=x onerror=alert(1)>", "<b>Zoë's</b> & co"
    profile = "version = 1\r\nname = 'Sink'\r\n[client]\r\nprogram = 'NET32.exe'\r\narguments = ['sink', '8035']\r\n"
    for desk in [alice, friend]:
        (desk.player.folder / "profiles").mkdir()
        (desk.player.folder / "profiles/Sink.TOML.txt").write_text(profile, encoding="utf-16")
    (alice.player.folder / "profiles/bad.toml").write_text("version = 1\nnmae = 'x'\n")
    alice.sees("line 2: unknown field `nmae`")
    (alice.player.folder / "profiles/bad.toml").unlink()

    alice.page.get_by_role("combobox", name="Game").select_option("Chocolate Doom")
    alice.press("Create room")
    alice.sees("Pick chocolate-doom.exe first")
    alice.look("problem")
    alice.pick(programs / "net32.exe")
    expect(alice.page.get_by_role("combobox", name="Game")).to_have_value("Sink")
    alice.fill("Room name", title)
    alice.press("Create room")
    alice.sees("Secret.")
    alice.look("alone")
    invite = alice.copied_invite()
    assert invite == alice.player.status()["invite"] and invite not in alice.page.inner_text("body")

    friend.choose("Join")
    friend.fill("Invite", invite[:-9])
    friend.press("Join room")
    friend.sees("This invite is cut off")
    # A link only fills the form in.
    desktop = friend.env | {"HOME": str(world.folder), "PATH": os.environ["PATH"], "DISPLAY": ":none", "BROWSER": ""}
    friend.player.vlan("links", "on", env=desktop).succeeds()
    handler = re.search(
        'Exec=(.*) "(.*)" (.*) %u', (world.folder / ".local/share/applications/vlan.desktop").read_text()
    )
    friend.player.start(handler[1], handler[2], *handler[3].split(), f"vlan:{invite}", env=friend.env)
    opened = friend.last_opened()
    assert opened.startswith(friend.address) and invite[-20:] not in opened
    friend.page.goto(opened)
    expect(friend.page.get_by_role("textbox", name="Invite")).to_have_value(f"vlan:{invite}")
    assert "#" not in friend.page.url and len(alice.player.routes()) == 1
    friend.fill("Your name", name)
    friend.look("join")
    friend.press("Join room")
    friend.sees(title)
    alice.sees(name)

    other_build = world.folder / "net32.exe"
    other_build.write_bytes((programs / "net32.exe").read_bytes() + b"patched")
    friend.pick(other_build)
    friend.sees("Alice has a different build of Sink")
    alice.press("Launch Sink")
    alice.sees("10.77.0.1:8035")
    friend.player.run(programs / "net32.exe", "hold", "10.77.0.1").expect("connected")
    alice.page.get_by_text("Details for finding faults").press("Enter")
    alice.sees("Sockets of net32.exe")
    expect(alice.page.get_by_role("row", name=re.compile(r"TCP 10.77.0.1:8035 10.77.0.2:\d+"))).to_be_visible()
    alice.look("details")
    with alice.page.expect_download() as saved:
        alice.press("Save for a bug report")
    report = saved.value.path().read_text()
    assert "peer.transport.direct" in report
    assert not any(hidden in report for hidden in ["192.168", "onerror", "Alice", invite[-20:]])

    alice.press("Replace")
    expect(alice.page.get_by_label("Invite", exact=True).filter(visible=True)).not_to_have_value(invite)
    alice.press(f"Ban {name}")
    alice.look("confirm")
    alice.confirm("Ban")
    friend.sees("Removed by host.")
    alice.press("Quit vlan")
    alice.confirm("Quit")
    alice.player.member.succeeds()
    alice.sees("vlan is not running")
    alice.look("stopped")


def test_the_open_network_and_an_outage_on_the_page(homes, desks):
    world = homes("symmetric", "symmetric")
    world.serve()
    alice, bob = world.players(2)
    desk = desks(alice)
    bob.join_open()
    desk.choose("Browse")
    desk.fill("Server", SIGNAL)
    desk.press("Enter")
    desk.press("Ask Bob")
    bob.member.expect("Alice asks to join")
    desk.look("open-network")
    bob.vlan("accept", "Alice").succeeds()
    desk.sees("Relayed — playable")
    desk.press("Leave room")
    bob.vlan("leave").succeeds()

    desk.choose("Join")
    desk.fill("Invite", bob.host("--signal", SIGNAL))
    desk.press("Join room")
    desk.sees("Bob's room")
    world.homes("loss", 2, 100)
    desk.sees("Not answering")
    desk.look("reconnecting")


def test_signing_in_to_berrry_and_hosting_there_from_the_page(homes, desks):
    world = homes("cone")
    services.berrry(world, 7100)
    store, alice = f"http://{SERVER}:7100", Player(world, 1, "Alice")
    desk = desks(alice, {"VLAN_STUN": f"{SERVER}:3478"})
    desk.choose("Berrry")
    desk.fill("Server", store)
    desk.press("Create room")
    desk.sees("it needs an account")
    desk.page.get_by_text("Privacy and accounts").press("Enter")
    desk.look("accounts")
    desk.press("Sign in")
    desk.page.get_by_role("link", name="Open the sign-in page").press("Enter")
    desk.sees("You are signed in.")
    desk.press("Create room")
    assert desk.copied_invite().startswith(store)


def test_no_other_site_or_user_can_drive_the_api(alone):
    address = json.loads((alone.folder / "member.json").read_text())
    ask = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "--json", '{"action":"status"}', address["url"]]
    token = ["-H", f"Authorization: Bearer {address['token']}"]

    def status(*command):
        asking = alone.start(*command)
        asking.wait()
        return asking.output

    assert [status(*ask), status(*ask, *token)] == ["401", "200"]
    for header in ["Origin: https://evil.example", "Origin: null", "Host: evil.example"]:
        assert status(*ask, *token, "-H", header) == "403"
    assert status("setpriv", "--reuid=nobody", *ask, *token) == "000"
    assert address["url"].startswith("http://127.0.0.1:")


def test_a_control_request_holds_64_kib(alone):
    address = json.loads((alone.folder / "member.json").read_text())
    curl = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-H", f"Authorization: Bearer {address['token']}"]
    for size, status in [(65_536, "200"), (65_537, "413")]:
        assert alone.start(*curl, "--json", '{"action":"status"}'.ljust(size), address["url"]).succeeds() == status


def test_vlan_ends_after_ten_minutes_with_no_room_and_no_page(homes):
    alone, start = Player(homes("cone"), 1, "Alice"), time.monotonic()
    alone.vlan("open", "--no-page", env=faked_clock("+0 x200")).succeeds()
    assert (time.monotonic() - start) * 200 >= 600


def test_host_prints_its_page_and_opens_it_only_from_a_terminal(homes):
    world = homes("cone")
    opened, (keyboard, terminal) = world.folder / "opened", pty.openpty()
    script(world.folder / "tools/xdg-open", f'echo "$1" >>{opened}')
    env, alice = {"PATH": f"{world.folder}/tools:{os.environ['PATH']}"}, Player(world, 1, "Alice")
    piped = alice.vlan("host", env=env).expect("<(http.*)>")[1]
    alice.vlan("leave").succeeds()
    alice.vlan("host", env=env, stdout=terminal)
    holds(opened, "token=", 30)
    assert piped not in opened.read_text()
    os.close(keyboard)
    os.close(terminal)


def test_doom_from_its_profile_on_the_command_line(homes):
    world = homes("cone", "cone")
    world.serve()
    players, env = world.players(2), Display(world).env | {"SDL_AUDIODRIVER": "dummy"}
    for player in players:
        game = shutil.copytree(third_party("doom"), world.folder / f"doom{player.home}")
        assert str(game) in player.vlan("games", "--add", game / "chocolate-doom.exe").succeeds()
    alice, bob = players
    assert "2 to 4" in alice.fails("host", "--game", "chocolate doom", "--teams", "5")
    bob.join(alice.host("--signal", SIGNAL, "--game", "chocolate doom", "--teams", "2", env=env), env=env)
    assert "Choose a game" in bob.fails("launch")
    alice.vlan("launch").succeeds()
    bob.member.expect("Game server is ready at 10.77.0.1:2342")
    bob.vlan("launch", "Chocolate Doom").succeeds()

    def tics_flow():
        stop = world.capture("router2", "udp and src 192.168.1.2")
        time.sleep(2)
        return len(packets(stop())) > 50

    # In the lobby Doom sends about one packet a second, and in a match 35.
    eventually(tics_flow, "the match to start", 90)
    assert all(member["card"]["ready"] for member in alice.status()["members"])
