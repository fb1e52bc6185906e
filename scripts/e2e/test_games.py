"""Real third-party programs, unmodified. Screenshots and logs stay in target/e2e."""

import re

import pytest

from world import RIG, Player, eventually, packets, third_party


def liquid_war(world, server, first, second, games=1, address="10.77.0.1"):
    runners = {"SERVER_RUN": server.runner(), "CLIENT1_RUN": first.runner(), "CLIENT2_RUN": second.runner()}
    output = world.play("play-liquid-war", ADDRESS=address, GAMES=str(games), **runners)
    assert len(re.findall(r"match \d lasted", output)) == games
    return output


def test_liquid_war_twice_on_one_member(alone):
    liquid_war(alone.world, alone, alone, alone, games=2)


def test_liquid_war_direct(homes):
    world = homes("cone", "cone", "cone", DELAY_MS="10")
    alice, bob, carol = world.party(3)
    assert alice.routes() == {"Alice": "local", "Bob": "direct", "Carol": "direct"}
    # A running game needs no server.
    world.server.popen.kill()
    log = liquid_war(world, alice, bob, carol)
    assert "10.77.0.2" in log and "10.77.0.3" in log

    events = [event["event"] for event in alice.member.events]
    lifecycle = "room.created peer.join.requested peer.admitted peer.transport.direct socket.created socket.bound"
    lifecycle += " socket.listening socket.open.requested socket.open.accepted socket.bytes.received socket.bytes.sent"
    firsts = [events.index(event) for event in lifecycle.split()]
    assert firsts == sorted(firsts)
    assert {"socket.wait.started", "socket.wait.completed"} <= set(events)
    assert "Game server is ready at 10.77.0.1:8035" in bob.member.output


def test_liquid_war_relayed_and_unreadable(homes):
    world = homes("symmetric", "symmetric", "symmetric")
    stop = world.capture("public")
    alice, bob, carol = world.party(3)
    assert alice.routes() == {"Alice": "local", "Bob": "relayed", "Carol": "relayed"}
    assert "Relayed — playable" in bob.member.output
    liquid_war(world, alice, bob, carol)

    pcap = stop()
    assert len(packets(pcap, "udp", "port", "8080")) > 500
    logs = "".join(process.output for process in [world.server, bob.member, carol.member])
    logs += str(alice.member.events)
    for seen in [pcap.read_bytes(), logs.encode()]:
        # Liquid War's protocol is text, with the players' names in it.
        for hidden in ["player1", "a=fingerprint", "a=ice-pwd", *world.invite.split("=")[1].split(".")]:
            assert hidden.encode() not in seen


@pytest.mark.parametrize(("kind", "route"), [("cone", "direct"), ("symmetric", "relayed")])
def test_doom_between_two_friends(homes, kind, route):
    world = homes(kind, kind, kind)
    world.serve()
    host, bob, carol = Player(world, 3, "Alice"), Player(world, 1, "Bob"), Player(world, 2, "Carol")
    invite = host.host("--signal", "203.0.113.1:8080")
    bob.join(invite)
    carol.join(invite)
    eventually(lambda: bob.routes().get("Carol") == route, "the route")
    assert "identical" in world.play("play-doom", SERVER_RUN=bob.runner(), CLIENT1_RUN=carol.runner(), HEAD_START="8")


def test_putty_through_its_own_proxy(homes, programs):
    """plink dials a name through psocks, in another home, to a server in a third."""
    putty = third_party("putty")
    alice, bob, carol = homes("cone", "cone", "cone").party(3)
    sink = alice.run(programs / "net32.exe", "sink", "8035")
    sink.expect("ready")
    bob.run(putty / "psocks.exe", "-g", "1080")
    eventually(lambda: "1080" in str(carol.status()["members"][1]["activities"]), "psocks to listen", 60)

    session = r"HKCU\Software\SimonTatham\PuTTY\Sessions\proxied"
    settings = [("ProxyHost", "SZ", "bob.vlan"), ("ProxyPort", "DWORD", 1080), ("ProxyMethod", "DWORD", 2)]
    for name, kind, value in [*settings, ("Protocol", "SZ", "raw"), ("PortNumber", "DWORD", 8035)]:
        carol.start("wine", "reg", "add", session, "/f", "/v", name, "/t", f"REG_{kind}", "/d", value).succeeds()
    data = carol.world.folder / "data"
    data.write_bytes(bytes(b"GAME-BYTES-"[at % 11] + at // 1100 % 2 for at in range(2_000_000)))
    with data.open("rb") as stdin:
        carol.run(putty / "plink.exe", "-load", "proxied", "-batch", "host.vlan", stdin=stdin)
    sink.expect("2000000 bytes, then 0")
    assert any(event.get("source", "").startswith("10.77.0.2:") for event in alice.member.events)


def test_conformance_cases(alone):
    cases = alone.start("xvfb-run", "-a", RIG / "run-winsock-cases", env={"RUN": alone.runner()})
    cases.wait(600)
    assert cases.output.splitlines() == ["40 passed, 0 failed"]
