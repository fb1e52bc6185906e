"""What the player chose or clicked on the page is what takes effect."""

import shutil

from playwright.sync_api import expect

from browser import double_click
from world import SIGNAL, Player, eventually


def open_room(session, *, is_public):
    session.choose("My server")
    session.fill("Server", SIGNAL)
    session.choose("Public listing" if is_public else "Private link")
    session.press("Create room")
    return session.copied_invite()


def list_rows(session, list_id, row_count):
    names = session.page.locator(f"#{list_id} bdi")
    expect(names).to_have_count(row_count)
    return names.all_inner_texts()


def record_actions(session):
    """Returns a list that collects the page's requests, apart from its polling."""
    actions = []

    def record(request):
        if request.method == "POST" and request.post_data_json["action"] != "screen":
            actions.append(request.post_data_json["action"])

    session.page.on("request", record)
    return actions


def wait_for_poll(session):
    with session.page.expect_response("**/api"):
        pass


def test_privacy_choices_are_visible_and_outlast_a_reload_and_a_restart(homes, desks):
    world = homes("cone", "cone")
    world.serve()
    alice, bob = world.players(2)
    session = desks(alice)

    def check_choices(session):
        for tab in ["Find", "Browse", "Join", "Host"]:
            session.choose(tab)
            for label in ["Hide my address", "Berrry may show my e-mail"]:
                expect(session.page.get_by_label(label)).to_be_visible()
                expect(session.page.get_by_label(label)).to_be_checked()
        session.choose("My server")
        expect(session.page.get_by_label("Public listing")).to_be_checked()
        expect(session.page.get_by_role("checkbox", name="I approve each player")).not_to_be_checked()

    session.choose("My server")
    session.choose("Public listing")
    for name in ["I approve each player", "Berrry may show my e-mail", "Hide my address"]:
        session.page.get_by_role("checkbox", name=name).press("Space")
    session.page.reload()
    check_choices(session)
    session.press("Quit vlan")
    alice.member.succeeds()

    session = desks(alice)
    check_choices(session)
    session.look("privacy")
    bob.join(open_room(session, is_public=False))
    assert bob.routes()["Alice"] == "relayed"
    bob.vlan("leave").succeeds()
    alice.vlan("leave").succeeds()

    # The commands keep to the choice too.
    invite = bob.host("--signal", SIGNAL)
    for options, route in [([], "relayed"), (["--show-address"], "direct")]:
        alice.join(invite, *options)
        assert alice.routes()["Bob"] == route
        alice.vlan("leave").succeeds()
    assert "--show-address" in alice.fails("host")


def test_one_gesture_acts_on_one_player(homes, desks):
    world = homes("cone", "cone")
    world.serve()
    alice = Player(world, 1, "Alice")
    session = desks(alice)
    invite = open_room(session, is_public=True)
    joins = {name: Player(world, 2, name).knock(invite) for name in ["Bob", "Carol", "Dave", "Erin"]}
    rejected, first, second, third = list_rows(session, "requests", 4)
    actions = record_actions(session)

    double_click(session.page, f"Reject {rejected}")
    double_click(session.page, f"Accept {first}")
    joins[first].expect("Connected to the host")
    wait_for_poll(session)
    assert actions == ["reject", "accept"]
    for name in [second, third]:
        session.press(f"Accept {name}")
        joins[name].expect("Connected to the host")
    assert list_rows(session, "members", 4) == ["Alice", first, second, third]

    actions.clear()
    double_click(session.page, f"Kick {first}")
    wait_for_poll(session)
    assert actions == ["kick"] and list(alice.routes()) == ["Alice", second, third]

    # A player leaves just before a single click. The timer that unlocks the moved button is held back.
    session.page.get_by_role("button", name=f"Kick {second}").hover()
    session.page.evaluate(
        "() => { const real = setTimeout; window.setTimeout = (run, ms) => real(run, ms > 500 ? 60000 : ms) }"
    )
    joins[second].popen.terminate()
    assert list_rows(session, "members", 2) == ["Alice", third]
    hovered = session.page.locator("button:hover")
    expect(hovered).to_have_accessible_name(f"Kick {third}")
    session.page.mouse.down()
    session.page.mouse.up()
    wait_for_poll(session)
    assert actions == ["kick"] and list(alice.routes()) == ["Alice", third]


def test_ban_and_unban_follow_the_row_and_not_the_name(homes, desks):
    world = homes("cone", "cone")
    world.serve()
    alice, kicked, newcomer = Player(world, 1, "Alice"), Player(world, 2, "Bob"), Player(world, 2, "Bob")
    newcomer.folder = world.folder / "newcomer"
    session = desks(alice)
    invite = open_room(session, is_public=False)
    kicked.join(invite)
    session.press("Kick Bob")
    kicked.member.wait()
    newcomer.join(invite)
    assert list_rows(session, "members", 2) == ["Alice", "Bob"]

    session.page.locator("#requests").get_by_role("button", name="Ban Bob").click()
    session.confirm("Ban")
    assert list_rows(session, "bans", 1) == ["Bob"]
    session.look("banned")
    new_invite = eventually(lambda: (link := alice.status()["invite"]) != invite and link, "the new invite")
    assert "Host denied access" in kicked.fails("join", new_invite)
    assert newcomer.routes() == {"Alice": "direct", "Bob": "local"}

    session.press("Unban Bob")
    session.sees("Bob can join again")
    kicked.join(new_invite)
    assert list_rows(session, "members", 3) == ["Alice", "Bob-2", "Bob"]


def test_a_picked_program_is_selected_and_keeps_its_name(homes, desks, programs):
    world = homes("cone")
    alice = Player(world, 1, "Alice")
    session = desks(alice)
    game_list = session.page.get_by_role("combobox", name="Game")
    paths = {name: world.folder / name / "game.exe" for name in "cba"}
    for path, expected in zip(paths.values(), ["game", "game-2", "game-3"], strict=True):
        path.parent.mkdir()
        shutil.copy(programs / "old32.exe", path)
        session.pick(path)
        assert game_list.input_value() == expected

    game_list.select_option("game")
    session.pick(paths["a"])
    assert game_list.input_value() == "game-3"
    paths["b"].unlink()
    expect(game_list.get_by_role("option", name="game-2")).to_have_count(0)
    session.press("Create room")
    session.press("Launch game-3")
    log = alice.folder / "games/game-3/game.log"
    eventually(
        lambda: log.exists() and "\\a\n" in log.read_text(errors="replace"), "the game to print its directory", 90
    )
