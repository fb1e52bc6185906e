"""The web package in real browsers, in rooms with native members."""

import re
import subprocess
import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

import services
import tabs
from browser import AXE, SHOTS, double_click
from test_games import liquid_war
from world import ROOT, SERVER, SIGNAL, Player, eventually

SIZES = [0, 1, 1100, 1101, 9000, 65507]
# What a browser does to a tab that has long been hidden.
SLOW_TIMERS = """
    const real = globalThis.setRealTimeout = setTimeout.bind(globalThis);
    globalThis.setTimeout = (callback, delay) => real(callback, Math.max(delay, 60000));
"""


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return tabs.install(tmp_path_factory.mktemp("web") / "site")


@pytest.fixture
def tab():
    opened = []
    with sync_playwright() as playwright:
        yield lambda *args, **options: opened.append(tabs.Tab(playwright, *args, **options)) or opened[-1]
        for each in opened:
            each.close()


@pytest.fixture
def internet(homes, package):
    def up(*kinds, **settings):
        world = homes(*kinds, **settings)
        world.serve("--page", package)
        tabs.serve(world, package.parents[1])
        return world

    return up


def test_the_package_is_small_and_the_guide_fits_its_types(package):
    assert sum((package / f"{name}.br").stat().st_size for name in ["vlan.js", "vlan_bg.wasm"]) < 500 * 1024
    guide = package.parents[1] / "guide.ts"
    guide.write_text("\n".join(re.findall(r"```ts\n(.*?)```", (ROOT / "docs/embedding.md").read_text(), re.DOTALL)))
    assert "wineAssemblyWire" in guide.read_text()
    options = ["--noEmit", "--strict", "--allowJs", "--checkJs", "--target", "esnext", "--module", "nodenext"]
    subprocess.run([ROOT / "scripts/lint/node_modules/.bin/tsc", *options, guide, package / "demo.js"], check=True)


@pytest.mark.parametrize(("relay_only", "route"), [(False, "direct"), (True, "relayed")])
def test_two_pages_and_a_program_exchange_streams_and_datagrams(internet, tab, programs, relay_only, route):
    world = internet("cone", "cone", "cone")
    alice, bob, carol = tab(world, 1), tab(world, 2), Player(world, 3, "Carol")
    invite = alice.host("Alice", SIGNAL, relayOnly=relay_only)
    bob.join("Bob", f" <{invite}>.\r\n", relayOnly=relay_only)
    carol.join(invite, *["--relay-only"] * relay_only)
    eventually(lambda: alice.routes() == {"Alice": "local", "Bob": route, "Carol": route}, alice.routes)
    # A browser may open on the relay and then move, which each end notices in its own time.
    eventually(lambda: bob.routes()["Alice"] == carol.routes()["Alice"] == route, carol.routes)

    for page in [alice, bob]:
        page.run("await serveEchoes(member)")
    carol.run(programs / "net32.exe", "mirror", "7").expect("ready")
    for page, other in [(alice, "10.77.0.2"), (bob, "10.77.0.1")]:
        assert page.run("return bounceStream(member, other, 2e6)", other=other) == 2_000_000
        assert page.run("return bounceDatagrams(member, other)", other=other) == SIZES
        assert page.run("return bounceDatagrams(member, '10.77.0.3')") == SIZES

    sink = carol.run(programs / "net32.exe", "sink", "8035")
    sink.expect("ready")
    bob.run("await pour(await member.connect('10.77.0.3:8035'), 1e6); listener = await member.listen(8035)")
    sink.expect("1000000 bytes, then 0")
    carol.run(programs / "net32.exe", "blurt", "10.77.0.2")
    assert bob.run("stream = await listener.accept(); return take(stream, 2 ** 20)") == 1 << 20
    assert bob.run("return stream.remote").startswith("10.77.0.3:")
    alice.run("await member.leave()")
    assert bob.run("return member.ended()") == "Host ended the room."
    carol.member.expect("Host ended the room")


def test_a_page_moderates_and_refuses_misuse(internet, tab):
    world = internet("cone", "cone")
    alice, bob = tab(world, 1), Player(world, 2, "Bob")
    for code, complaint in [
        ("vlan.host({name: 'A'})", "needs a `server`"),
        ("vlan.join(server, {name: 'A', relayonly: true})", "unknown field `relayonly`"),
        ("vlan.join(server, {name: 'A'})", "not an invite"),
        ("vlan.host({name: 'A', server, identity: '{}'})", "damaged"),
        ("vlan.host({name: 'A', server: server + '9'})", "invalid port"),
        ("vlan.host({name: 'A', server: server.slice(0, -1)})", "cannot be reached"),
    ]:
        assert complaint in alice.fails(code, server=SIGNAL)

    invite = alice.host("Alice", SIGNAL, publicTitle="Friday")
    assert "Friday" in bob.vlan("rooms", "--signal", SIGNAL).succeeds()
    bob.member = bob.knock(invite)
    eventually(lambda: "Bob asks" in str(alice.run("return notices")), "the request")
    alice.run("await member.decide('bob', true)")
    bob.member.expect("Connected to the host")
    for code, complaint in [
        ("member.listen(70000)", "0 to 65535"),
        ("member.connect('10.77.0.2')", "looks like"),
        ("member.connect('10.77.0.2:1')", "nobody listens"),
        (f"member.connect('{SERVER}:8080')", "not in the room"),
        ("(await member.bindUdp(0)).send('text', '10.77.0.2:1')", "Uint8Array"),
        ("member.listen(9).then((it) => Promise.all([it.accept(), it.close()]))", "closed"),
        ("member.kick('Nobody')", "Nobody of that name"),
    ]:
        assert complaint in alice.fails(code)
    assert alice.run("return (await member.listen(9)).port") == 9
    alice.run("await member.ban('Bob')")
    bob.member.expect("Removed by host")
    assert alice.run("return member.invite()") != invite
    assert bob.knock(invite).wait() == 1
    alice.run("await member.unban((await member.status()).bans[0].id)")
    bob.knock(alice.run("return member.invite()")).expect("Waiting for host approval")


def test_a_hidden_tab_keeps_its_room_alive(internet, tab, programs):
    world = internet("cone", "cone", "cone")
    alice, (_, bob, carol) = tab(world, 1), world.players(3)
    invite = alice.host("Alice", SIGNAL)
    bob.join(invite)
    alice.run(SLOW_TIMERS)
    time.sleep(6)
    carol.join(invite)
    carol.run(programs / "net32.exe", "mirror", "7").expect("ready")
    bob.run(programs / "net32.exe", "first", "10.77.0.3").succeeds()
    sink = bob.run(programs / "net32.exe", "sink", "8035")
    sink.expect("ready")
    carol.run(programs / "net32.exe", "blurt", "10.77.0.2")
    sink.expect("1048576 bytes", 20)
    assert "Reconnecting" not in bob.member.output + carol.member.output
    assert not any(member["stalled"] for member in alice.run("return member.status()")["members"])


def test_a_page_resumes_its_stream_from_a_new_address(internet, tab, programs):
    world = internet("cone", "cone")
    alice, bob = Player(world, 1, "Alice"), tab(world, 2)
    bob.join("Bob", alice.host("--signal", SIGNAL))
    sink = alice.run(programs / "net32.exe", "sink", "8035")
    sink.expect("ready")
    bob.run("stream = await member.connect('10.77.0.1:8035')")
    world.homes("move", 2, 99)
    bob.run("await pour(stream, 1e6)")
    sink.expect("1000000 bytes, then 0")


def test_emulators_in_a_page_talk_to_programs_under_wine(internet, tab, programs):
    world = internet("cone", "cone")
    alice, bob = tab(world, 1), Player(world, 2, "Bob")
    bob.join(alice.host("Alice", SIGNAL))

    def sink(code):
        process = bob.run(programs / "net32.exe", "sink", "8035")
        process.expect("ready")
        result = alice.run(code)
        assert "600000 bytes, then 0" in process.succeeds()
        return result

    outcomes = sink("""
        const guest = await Guest.attach(member), socket = await guest.dial('10.77.0.2', 8035);
        const outcomes = [await guest.call(19, socket, 0x7fff0000, 9, 0)];
        outcomes.push(await guest.call('send', socket, guest.put(pattern(0, 6e5)), 6e5, 0));
        await guest.call('closesocket', socket);
        guest.process.free();
        return outcomes""")
    assert [(each["value"], each["stackBytes"]) for each in outcomes] == [(0xFFFFFFFF, 16), (600000, 16)]
    assert outcomes[0]["error"] == 10014

    for generation, network in [("2026-08", "10.77.0"), ("later", "10.0.0")]:
        code = "globalThis.guest?.wire.free(); guest = await FrameGuest.attach(member, generation); return guest.wire.address"
        assert alice.run(code, generation=generation) == f"{network}.1"
        sink(f"await guest.pour('{network}.2', 8035, 6e5)")
        bob.run(programs / "net32.exe", "blurt", "10.77.0.1")
        assert alice.run("while (guest.wire.peek()?.[4] > 1) guest.wire.commit(); return guest.drain(8035)") == 1 << 20
    bob.run(programs / "net32.exe", "mirror", "7").expect("ready")
    assert alice.run("return guest.broadcast(7)") == [2, 500]
    bob.vlan("leave").succeeds()
    assert alice.run("return guest.gone()") == 2


def test_an_invite_opens_the_demo_page(internet, tab):
    world = internet("cone", "cone")

    def enter(home, url, name, button):
        page = tab(world, home, url).page
        page.get_by_label("Your name").fill(name)
        page.get_by_role("button", name=button).click()
        return page

    alice = enter(1, SIGNAL, "Alice", "Open a room")
    expect(alice.get_by_label("Invite")).to_have_value(re.compile("#room="))
    bob = enter(2, alice.get_by_label("Invite").input_value(), "<b>Bob", "Join the room")
    bob.get_by_label("Message").fill("<i>hello")
    bob.get_by_role("button", name="Send").click()
    expect(alice.get_by_role("log")).to_contain_text("<b>Bob: <i>hello")
    alice.screenshot(path=SHOTS / "demo.png")
    assert alice.evaluate(f"() => {{ {AXE.read_text()}; return axe.run({{preload: false}}) }}")["violations"] == []
    carol = Player(world, 2, "Carol")
    carol.join(alice.get_by_label("Invite").input_value())
    expect(alice.get_by_role("button", name="Remove Carol")).to_be_visible()
    double_click(alice, "Remove <b>Bob")
    expect(bob.get_by_role("log")).to_contain_text("Removed by host.")
    assert eventually(lambda: len(routes := carol.routes()) == 2 and list(routes), "the roster") == ["Alice", "Carol"]

    bob.get_by_label("Hide my address").check()
    bob.reload()
    expect(bob.get_by_label("Hide my address")).to_be_checked()


def test_berrry_with_the_viewers_own_login(homes, package, tab):
    world, app = homes("cone", "cone"), f"http://{SERVER}:7100/"
    services.coturn(world)
    services.berrry(world, 7100, package.parents[1])
    alice, bob = tab(world, 1, app), tab(world, 2, app)
    assert "needs an account" in alice.fails("vlan.host({name: 'A', server, berrryLogin: true})", server=app)
    alice.page.context.add_cookies([{"name": "app_token", "value": "token-0001", "url": app, "httpOnly": True}])
    bob.page.context.add_cookies([{"name": "app_token", "value": "token-0002", "url": app, "httpOnly": True}])
    bob.join("Bob", alice.host("Alice", app, berrryLogin=True, stun=[f"stun:{SERVER}:3478"]), berrryLogin=True)
    alice.run("await serveEchoes(member)")
    assert bob.run("return bounceStream(member, '10.77.0.1', 1e5)") == 100_000


def test_liquid_war_through_a_page_that_hosts(internet, tab):
    world = internet("cone", "cone", "cone")
    alice, bob, carol = tab(world, 3), Player(world, 1, "Bob"), Player(world, 2, "Carol")
    invite = alice.host("Alice", SIGNAL)
    bob.join(invite)
    carol.join(invite)
    assert "10.77.0.3" in liquid_war(world, bob, bob, carol, address="10.77.0.2")


@pytest.mark.parametrize(("relay_only", "route"), [("false", "direct"), ("true", "relayed")])
def test_firefox_hosts_a_program_and_chromium(internet, tab, programs, relay_only, route):
    world = internet("cone", "cone", "cone")
    profile = world.folder / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("devtools.console.stdout.content", true);')
    script = f"""const member = await vlan.host({{name: 'Alice', server: '{SIGNAL}', relayOnly: {relay_only}}});
        await serveEchoes(member);
        return member.invite()"""
    url = f"{tabs.SITE}#script={quote(script)}"
    firefox = world.start(1, "env", f"HOME={profile}", "firefox-esr", "--headless", "--profile", profile, url)
    invite, bob, carol = firefox.expect(r'"result" "(.*)"')[1], tab(world, 2), Player(world, 3, "Carol")
    bob.join("Bob", invite)
    carol.join(invite)
    eventually(lambda: bob.routes()["Alice"] == carol.routes()["Alice"] == route, bob.routes)
    assert bob.run("return bounceStream(member, '10.77.0.1', 1e6)") == 1_000_000
    carol.run(programs / "net32.exe", "first", "10.77.0.1").succeeds()
