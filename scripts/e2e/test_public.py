"""Public rooms, moderation and the open network."""

import re
import time

from world import SIGNAL, Player, eventually, faked_clock, packets


def listed(player):
    return player.vlan("rooms", "--signal", SIGNAL).succeeds()


def test_a_public_room_that_is_open_to_all(homes):
    world = homes("cone", "cone")
    world.serve()
    alice, bob = world.players(2)
    alice.host("--signal", SIGNAL, "--public", "Friday night", "--game", "Doom", "--no-approval", "--capacity", "4")
    assert "Friday night (Doom), hosted by Alice: 1 of 4, open to all" in listed(bob)
    bob.join(listed(bob).split()[-1])
    alice.vlan("approval", "on").succeeds()
    eventually(lambda: "2 of 4, the host approves" in listed(bob), "the list to follow")
    alice.vlan("leave").succeeds()
    assert "No public room" in listed(bob)


def test_approval_comes_before_any_address_or_offer(homes):
    world = homes("cone", "cone", "cone")
    world.serve()
    alice, bob, carol = world.players(3)
    invite = alice.host("--signal", SIGNAL, "--public", "Friday")
    stop = world.capture("public", "udp")
    bob.member, carol.member = bob.knock(invite), carol.knock(invite)
    for player in [bob, carol]:
        player.member.expect("Waiting for host approval")
        alice.member.expect(f"{player.name} asks to join")
    assert {request["state"] for request in alice.status()["requests"]} == {"pending"}
    assert "not in a room" in bob.fails("run", "cmd")

    alice.vlan("reject", "carol").succeeds()
    assert carol.member.wait() == 1 and "Host denied access" in carol.member.output
    # Longer than one knock waits for an answer.
    time.sleep(16)
    assert packets(stop()) == []
    alice.vlan("accept", "BOB").succeeds()
    bob.member.expect("You are Bob, at 10.77.0.2")
    eventually(lambda: list(alice.routes()) == ["Alice", "Bob"], "Bob to be listed")
    assert re.search(r"Carol +rejected", alice.vlan("status").succeeds())


def test_kick_and_ban_reset_sockets(homes, programs):
    world = homes("cone", "cone")
    alice, bob = world.party(2, "--public", "Friday", "--no-approval")
    for removal in ["kick", "ban"]:
        server = alice.run(programs / "net32.exe", "sink", "8035")
        server.expect("ready")
        client = bob.run(programs / "net32.exe", "hold", "10.77.0.1")
        client.expect("connected")
        alice.vlan(removal, "Bob").succeeds()
        assert "0 bytes, then 10054" in client.succeeds() and "0 bytes, then 10054" in server.succeeds()
        assert bob.member.wait() == 1 and "Removed by host" in bob.member.output
        if removal == "kick":
            bob.join(world.invite)
    eventually(lambda: world.invite not in listed(bob), "the new invite")
    assert "Host denied access" in bob.fails("join", listed(bob).split()[-1])


def test_a_name_of_several_players_is_refused_with_their_ids(homes):
    world = homes("cone", "cone")
    alice, kicked = world.party(2)
    newcomer = Player(world, 2, "Bob")
    newcomer.folder = world.folder / "newcomer"
    alice.vlan("kick", "Bob").succeeds()
    kicked.member.wait()
    newcomer.join(world.invite)
    candidates = {state: id for id, state in re.findall(r"(\w{32})  Bob, (.*)", alice.fails("ban", "bob"))}
    assert sorted(candidates) == ["in the room at 10.77.0.3", "removed"]

    invite = alice.vlan("ban", candidates["removed"]).succeeds().split()[-1]
    assert re.search(r"Bob +banned", alice.vlan("status").succeeds())
    assert "Host denied access" in kicked.fails("join", invite)
    assert invite in alice.vlan("unban", "Bob").succeeds()
    assert "Nobody of that name is banned" in alice.fails("unban", "Bob")
    kicked.join(invite)
    assert "Removed" not in newcomer.member.output

    for player in [kicked, newcomer, alice]:
        player.vlan("leave").succeeds()
    alice_address, *addresses = (player.join_open() for player in [alice, kicked, newcomer])
    newcomer.vlan("accept", alice_address).succeeds()
    alice.member.expect("Bob asks to join")
    candidates = {at: id for id, at in re.findall(r"(\w{32})  Bob, at (.*)", alice.fails("accept", "Bob"))}
    assert sorted(candidates) == sorted(addresses)
    alice.vlan("accept", candidates[addresses[1]]).succeeds()
    alice.member.expect(f"Bob joined at {addresses[1]}")


def test_the_open_network_links_only_those_who_pick_each_other(homes, programs):
    world = homes("cone", "cone", "cone")
    world.serve()
    alice, bob, carol = world.players(3)
    stop = world.capture("public", "udp")
    addresses = [player.join_open() for player in [alice, bob, carol]]
    assert len(set(addresses)) == 3 and all(address.startswith("10.77.") for address in addresses)
    assert alice.nearby() == ["Bob", "Carol"]
    carol.vlan("accept", "alice").succeeds()
    bob.vlan("accept", addresses[0]).succeeds()
    for name in ["Bob", "Carol"]:
        alice.member.expect(f"{name} asks to join")
    alice.vlan("reject", "Carol").succeeds()
    carol.member.expect("Alice declined")
    assert packets(stop()) == []

    alice.vlan("accept", "Bob").succeeds()
    bob.member.expect(f"Alice joined at {addresses[0]}. Direct")
    server = alice.run(programs / "net32.exe", "sink", "8035")
    server.expect("ready")
    bob.run(programs / "net32.exe", "blurt", addresses[0]).succeeds()
    assert "1048576 bytes" in server.succeeds()
    assert list(carol.routes()) == ["Carol"]


def test_channels_and_picking_each_other_at_once(homes):
    world = homes("cone", "cone", "cone", DELAY_MS="20")
    world.serve()
    alice, bob, carol = world.players(3)
    alice.join_open("--channel", r"C:\Games\DOOM.EXE")
    addresses = {bob: bob.join_open("--channel", "doom.exe"), alice: alice.status()["address"]}
    carol.join_open()
    assert (alice.nearby(), carol.nearby()) == (["Bob"], [])
    for pick in [alice.vlan("accept", addresses[bob]), bob.vlan("accept", addresses[alice])]:
        pick.succeeds()
    eventually(lambda: len(alice.routes()) == len(bob.routes()) == 2, "the link")
    bob.vlan("leave").succeeds()
    assert alice.nearby() == []


def test_clocks_an_hour_apart_and_entries_that_expire(homes):
    world = homes("cone", "cone")
    world.serve()
    alice, bob = world.players(2)
    early, late = (faked_clock(by) | {"DONT_FAKE_MONOTONIC": "1"} for by in ["-30m", "+30m"])
    assert (
        int(bob.start("date", "+%s", env=late).succeeds()) - int(alice.start("date", "+%s", env=early).succeeds())
        > 3590
    )

    alice.join_open(env=early)
    bob.join_open(env=late)
    assert (alice.nearby(), bob.nearby()) == (["Bob"], ["Alice"])
    for player in [alice, bob]:
        player.vlan("leave").succeeds()
    alice.host("--signal", SIGNAL, "--public", "Friday", "--no-approval", env=early)
    bob.join(bob.vlan("rooms", "--signal", SIGNAL, env=late).succeeds().split()[-1], env=late)
    assert list(bob.routes()) == ["Alice", "Bob"]

    alice.member.popen.kill()
    assert "Friday" in listed(bob)
    eventually(lambda: time.sleep(2) or "No public room" in listed(bob), "the entry to expire", 60)
