"""The faults that players report of other virtual LANs, each ruled out through the DLL."""

import os
import re
import subprocess

import pytest

from world import Player, eventually

ADDRESSES = {"Alice": "10.77.0.1", "Bob": "10.77.0.2", "Carol": "10.77.0.3"}


def all_at_once(players, programs, command):
    games = [player.run(programs / "net32.exe", command, player.name) for player in players]
    for game in games:
        game.expect("ready")
    for game in games:
        game.tell()
    return games


def test_broadcast_and_multicast_reach_everyone_once(homes, programs):
    audiences = ["255.255.255.255", "10.77.0.255", "239.1.2.3"]
    expected = sorted(f"{address}:2300 {name} to {to}" for name, address in ADDRESSES.items() for to in audiences)
    for game in all_at_once(homes("cone", "cone", "cone").party(3), programs, "shout"):
        assert sorted(re.findall("heard (.*)", game.succeeds())) == expected


def test_three_members_connect_each_to_each_where_homes_use_the_rooms_range(homes, programs):
    world = homes("cone", "cone", "cone", LAN="10.77.0")
    players = world.party(3)
    # Rejoining in the other order must not swap the addresses.
    for friend in players[1:]:
        friend.vlan("leave").succeeds()
    for friend in reversed(players[1:]):
        friend.join(world.invite)
    expected = [f"{address} {name.lower()}.vlan {name}" for name, address in ADDRESSES.items()]
    for game in all_at_once(players, programs, "mesh"):
        game.expect(r"caller[\s\S]*ready")
        assert sorted(re.findall("caller (.*)", game.output)) == expected


def test_every_list_shows_the_room_address_only_and_the_same_after_rejoining(homes, programs):
    world = homes("cone", "cone")
    _, bob = world.party(2)
    bob.run(programs / "names32.exe", "10.77.0.2", "bob.vlan").succeeds()
    bob.vlan("leave").succeeds()
    Player(world, 2, "Carol").join(world.invite)
    bob.join(world.invite)
    bob.run(programs / "names64.exe", "10.77.0.2", "bob.vlan").succeeds()


@pytest.mark.parametrize("kind", ["cone", "symmetric"])
def test_datagrams_of_every_size_cross_a_narrow_path(homes, programs, kind):
    """It also floods an unread socket, and sends to a closed port and to an absent member."""
    _, bob, carol = homes(kind, kind, kind, MTU="1280").party(3)
    carol.run(programs / "net64.exe", "mirror", "7").expect("ready")
    bob.run(programs / "net32.exe", "sizes", "10.77.0.3").succeeds()


def test_a_newcomers_first_datagram_arrives_and_one_to_a_leaver_vanishes(homes, programs):
    world = homes("cone", "cone", "cone")
    _, bob = world.party(2)
    bob.run(programs / "net32.exe", "mirror", "7").expect("ready")
    carol = Player(world, 3, "Carol")
    carol.join(world.invite)
    carol.run(programs / "net32.exe", "first", "10.77.0.2").succeeds()
    bob.vlan("leave").succeeds()
    assert "tcp 10051 udp 0" in carol.run(programs / "net32.exe", "knock", "10.77.0.2").succeeds()


def test_stale_datagrams_are_gone_when_a_throttled_link_is_released(homes, programs):
    world = homes("cone", "cone")
    alice, bob = world.party(2)
    alice.run(programs / "net32.exe", "mirror", "7").expect("ready")
    game = bob.run(programs / "net32.exe", "flood", "10.77.0.1")
    game.expect("ready")
    world.homes("rate", 2, "64kbit")
    game.tell()
    game.expect("drained")
    world.homes("rate", 2, 0)
    game.tell()
    assert "stale 0 fresh 1" in game.succeeds()


def test_a_port_policy_closes_other_ports(homes, programs):
    alice, bob = homes("cone", "cone").party(2, "--ports", "7, 2300-2400")
    alice.run(programs / "net32.exe", "sink", "8080").expect("ready")
    alice.run(programs / "net32.exe", "mirror", "7").expect("ready")
    assert "tcp 10061" in bob.run(programs / "net32.exe", "knock", "10.77.0.1").succeeds()
    bob.run(programs / "net32.exe", "first", "10.77.0.1").succeeds()


def test_ipx_discovery_and_spx(homes, programs):
    _, bob, carol = homes("cone", "cone", "cone").party(3)
    server = bob.run(programs / "net32.exe", "novell", "server")
    server.expect("ready")
    carol.run(programs / "net64.exe", "novell", "client").succeeds()
    server.succeeds()


@pytest.mark.parametrize("env", [{}, {"VLAN_PLAIN_SOCKETS": "1"}], ids=["wine", "as-on-windows"])
@pytest.mark.parametrize("bits", [32, 64])
def test_threads_hooks_and_overlapped_io(alone, programs, bits, env):
    alone.run(programs / f"waits{bits}.exe", env=env).succeeds()


def test_stalled_logs_do_not_hold_up_a_call(homes, programs):
    unread, stalled = os.pipe()
    alice = Player(homes("cone"), 1, "Alice")
    alice.host(stderr=stalled)
    alice.run("--trace", programs / "net32.exe", "chatter", "15000", stderr=stalled).expect("finished")
    assert alice.routes() == {"Alice": "local"}
    os.close(unread)
    os.close(stalled)


def test_a_trace_is_decoded_and_filtered_and_has_no_payload(alone, programs):
    everything = alone.run("--trace", programs / "net32.exe", "chatter", "2").succeeds()
    assert re.search(r"bind\(0x\w+, 0.0.0.0:2300, 16\) = 0", everything) and "payload" not in everything
    some = alone.run("--trace=api=send,peer=127.0.0.1:2300", programs / "net32.exe", "chatter", "2").succeeds()
    assert re.findall(r"stream=\d+ (\w+)\(.* = (\d+)", some) == [("send", "7")] * 2 and some.count("vlan:") == 2


def test_only_the_token_attaches_a_process(alone):
    ticket = bytes.fromhex((alone.folder / "member.ticket").read_text())
    port, token = int.from_bytes(ticket[1:3], "little"), ticket[3:35]
    knock = "import socket,sys; s=socket.create_connection(('127.0.0.1',%d)); s.send(%r); print(len(s.recv(99)))"
    for given, welcome in [(token, True), (bytes(32), False)]:
        reply = alone.start("python3", "-c", knock % (port, b"\0\1\0\0\0\0" + given), stderr=subprocess.DEVNULL)
        assert (int(reply.succeeds()) > 0) == welcome
    url = re.search(r"http[^\"]+", (alone.folder / "member.json").read_text())[0]
    assert alone.start("curl", "-s", "-w", "%{http_code}", "--json", '{"action":"leave"}', url).succeeds() == "401"
    eventually(lambda: "process.refused" in alone.member.output, "the event")
