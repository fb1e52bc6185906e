"""Joining, leaving and failing, as the player and the game see it."""

import base64
import json
import os
import pty
import re
import signal
import time

import pytest

from world import SERVER, SIGNAL, VLAN, Player, eventually, packets


def connected_pair(world, programs):
    alice, bob = world.party(2)
    server = alice.run(programs / "net32.exe", "sink", "8035")
    server.expect("ready")
    client = bob.run(programs / "net32.exe", "hold", "10.77.0.1")
    server.expect("connected")
    client.expect("connected")
    return alice, bob, server, client


def test_a_room_on_one_network_contacts_nobody_else(homes):
    world = homes("cone")
    stop = world.capture("router1")
    alice, bob = Player(world, 1, "Alice"), Player(world, 1, "alice ")
    invite = alice.host()
    alice.member.expect("This invite works on this network only")
    assert invite.startswith("http://192.168.1.2:") and invite in alice.member.output
    bob.join(f" <{invite[:60]}\r\n{invite[60:]}>.", "--relay-only")
    assert bob.routes() == {"Alice": "relayed", "alice-2": "local"}
    assert bob.status()["invite"] is None
    assert re.search(r"Alice +10.77.0.1 +relayed, \d+ ms", bob.vlan("status").succeeds())
    assert packets(stop(), "tcp or udp") == []

    assert "already in a room" in alice.vlan("host").expect(".*room.*")[0]
    assert all(file.stat().st_mode & 0o077 == 0 for file in alice.folder.glob("*.[jt]*"))
    alice.vlan("leave").succeeds()
    assert "Host ended the room." in bob.member.succeeds()
    alice.member.succeeds()
    assert alice.vlan("status").wait() == 1


def test_the_store_holds_only_sealed_records_and_loses_them(homes):
    world = homes("cone", "cone")
    stop = world.capture("public", "tcp")
    world.party(2)
    time.sleep(1)
    traffic = stop().read_bytes()
    records = [base64.b64decode(value) for value in re.findall(rb'"vln":"([^"]+)"', traffic)]
    assert len(set(records)) == 3
    secret = base64.b32decode(world.invite.rsplit(".", 1)[1].upper())[2:34]
    for hidden in [b"Bob", b"fingerprint", b"candidate", b"192.168", secret]:
        assert not any(hidden in record for record in records)
    for key in set(re.findall(rb"vln-(?:room|link)-\w+", traffic)):
        dump = world.start("public", "curl", "-sf", f"{SIGNAL}/api/public-data/users/{key.decode()}")
        assert json.loads(dump.succeeds()) == []


def test_refusals_say_why(homes):
    world = homes("cone", "cone")
    alice, bob = world.party(2, "--capacity", "2")
    carol = Player(world, 2, "Carol")

    def refusal(player, invite):
        attempt = player.knock(invite)
        assert attempt.wait() == 1
        return attempt.output

    assert "Room is full" in refusal(carol, world.invite)
    assert "not in a room" in carol.fails("run", "cmd")
    assert "Only a public room" in alice.fails("approval", "on")
    assert "cut off" in refusal(carol, world.invite[:-5])
    alice.vlan("kick", "bob").succeeds()
    assert bob.member.wait() == 1 and "Removed by host" in bob.member.output
    bob.join(world.invite)
    assert bob.status()["address"] == "10.77.0.2"
    assert "Only the host" in bob.vlan("rotate").expect(".+")[0]

    new = re.search(r"http\S+", alice.vlan("ban", "Bob").succeeds())[0]
    assert bob.member.wait() == 1
    assert "This invite is no longer valid" in refusal(carol, world.invite)
    assert "Host denied access" in refusal(bob, new)
    carol.join(new)
    alice.vlan("leave").succeeds()
    assert "Host did not answer" in refusal(bob, new)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_killing_a_friend_resets_its_streams(homes, programs, how):
    alice, bob, server, client = connected_pair(homes("cone", "cone"), programs)
    bob.member.popen.send_signal(how)
    assert "0 bytes, then 10054" in client.succeeds()
    assert "0 bytes, then 10054" in server.succeeds()
    alice.member.expect("Bob left" if how == signal.SIGTERM else "Lost the connection to Bob")
    assert list(alice.routes()) == ["Alice"]
    assert "not in a room" in bob.vlan("status").expect(".+")[0]


def test_ending_the_room_during_a_download_resets_it(homes, programs):
    world = homes("cone", "cone", DELAY_MS="10")
    alice, bob = world.party(2)
    world.homes("rate", 1, "8mbit")
    server = alice.run(programs / "net32.exe", "serve_download", "8035")
    server.expect("ready")
    client = bob.run(programs / "net32.exe", "hold", "10.77.0.1")
    server.expect("sending")
    alice.member.popen.terminate()
    assert "Host ended the room." in bob.member.succeeds()
    assert re.search(r"\d{6,} bytes, then 10054", client.succeeds())
    assert alice.member.succeeds() and alice.member.events[-1]["event"] == "room.closed"


def test_closing_the_hosts_terminal_ends_the_room_unless_it_runs_under_nohup(homes):
    world = homes("cone")
    alice, bob = Player(world, 1, "Alice"), Player(world, 1, "Bob")

    def host_and_close_terminal(*wrapper):
        emulator, terminal = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        command = ["env", "--default-signal", "setsid", "--ctty", *wrapper, VLAN, "host", "--no-page"]
        host = alice.start(*command, cwd=world.folder, **streams)
        eventually((alice.folder / "member.json").exists, "the room")
        bob.join(alice.status()["invite"])
        os.close(terminal)
        os.close(emulator)
        return host

    host_and_close_terminal().succeeds()
    assert "Host ended the room." in bob.member.succeeds()
    host_and_close_terminal("nohup")
    Player(world, 1, "Carol").join(alice.status()["invite"])
    eventually(lambda: len(bob.routes()) == 3, "the room to go on")


def test_the_server_inside_a_host_serves_no_other_room(homes):
    world = homes("cone")
    alice, bob = Player(world, "public", "Alice"), Player(world, 1, "Bob")
    invite = alice.host()
    server = invite.split("#")[0]
    for command in [["host"], ["host", "--public", "Other"], ["join", "--open"], ["rooms"]]:
        assert "serves only that player's room" in bob.fails(*command, "--signal", server)
    assert bob.start("curl", "-s", "-w", "%{http_code}", f"{server}metrics").succeeds() == "404"
    bob.join(invite, "--relay-only")
    assert bob.routes()["Alice"] == "relayed"
    alice.vlan("kick", "Bob").succeeds()
    assert bob.member.wait() == 1 and "Removed by host" in bob.member.output and "Reconnecting" not in bob.member.output


def test_killing_the_host_tells_the_friend(homes, programs):
    alice, bob, _, client = connected_pair(homes("cone", "cone"), programs)
    alice.member.popen.kill()
    bob.member.expect("Reconnecting to host…")
    assert "tcp 10051" in bob.run(programs / "net32.exe", "knock", "10.77.0.1").succeeds()
    bob.member.expect("Connection lost; match ended.")
    assert list(bob.routes()) == ["Bob"]
    assert "0 bytes, then 10054" in client.succeeds()


def test_a_stream_survives_loss_and_an_outage(homes, programs):
    world = homes("cone", "cone", DELAY_MS="10")
    alice, bob = world.party(2)
    server = alice.run(programs / "net32.exe", "sink", "8035")
    server.expect("ready")
    bob.run(programs / "net32.exe", "trickle", "500")
    server.expect("connected")
    world.homes("loss", 2, 100)
    bob.member.expect("Reconnecting")
    time.sleep(3)
    world.homes("loss", 2, 5)
    assert "500000 bytes, then 0" in server.succeeds()
    eventually(lambda: bob.member.output.count("Connected to the host") > 1, "the good news")


def test_bytes_outlive_a_game_that_dies_at_once(homes, programs):
    alice, bob = homes("cone", "cone", DELAY_MS="10").party(2)
    assert "tcp 10061" in bob.run(programs / "net32.exe", "knock", "10.77.0.1").succeeds()
    bob.member.expect("Game server is not ready")
    server = alice.run(programs / "net64.exe", "sink", "8035")
    server.expect("ready")
    bob.run(programs / "net32.exe", "blurt", "10.77.0.1").succeeds()
    assert "1048576 bytes, then 10054" in server.succeeds()


def test_a_game_puts_no_packet_on_the_real_network(homes, programs):
    world = homes("cone")
    world.serve()
    alice = Player(world, 1, "Alice")
    alice.host()
    alice.start("python3", "-um", "http.server", "--bind", "127.0.0.1", "8080").expect("Serving")
    # Without vlan the same program does reach both, so the capture would show it.
    for address in [SERVER, "127.0.0.1"]:
        assert "tcp 0 udp 0" in alice.start("wine", programs / "net32.exe", "knock", address).succeeds()

    stop = world.capture(1)
    assert "tcp 10061" in alice.run(programs / "net32.exe", "knock", "127.0.0.1").succeeds()
    game = alice.run(programs / "net32.exe", "escape", SERVER)
    assert "tcp 10051 udp 10051" in game.expect(r"[\s\S]*ready")[0]
    pcap = stop()
    assert packets(pcap, "ip and not host 127.0.0.1 and not (src 192.168.1.2 and dst 192.168.1.2)") == []
    assert packets(pcap, "port 8080 or port 53") == []

    status = alice.vlan("status").succeeds()
    assert "listening on UDP port 2300" in status
    assert "broadcasting to UDP port 47624, where nobody listens" in status
    assert "dialling TCP port 8080 outside the room" in status
    assert "using WSAConnectByNameA, which vlan does not support" in status
