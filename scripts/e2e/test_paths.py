"""Finding the best path between homes, and keeping it."""

import time

import pytest

import services
from world import SERVER, SIGNAL, Player, eventually, packets

PAIRINGS = [("cone", "cone"), ("cone", "symmetric"), ("symmetric", "symmetric")]
PAIRINGS += [("cone", "no-udp"), ("no-udp", "symmetric"), ("no-udp", "no-udp")]


def route(host, friend):
    seen = eventually(lambda: host.routes().get(friend.name), "the friend to be listed")
    assert friend.routes()[host.name] == seen
    return seen


@pytest.mark.parametrize("relay", ["own", "coturn"])
@pytest.mark.parametrize("kinds", PAIRINGS, ids="+".join)
def test_every_pairing_of_homes(homes, kinds, relay):
    world = homes(*kinds)
    if relay == "coturn":
        services.coturn(world)
        urls = f"stun:{SERVER}:3478,turn:{SERVER}:3478,turn:{SERVER}:3478?transport=tcp"
        world.serve("--turn", urls, "--turn-secret", services.TURN_SECRET)
    else:
        world.serve()
    alice, bob = world.players(2)
    bob.join(alice.host("--signal", SIGNAL))
    # These routers filter by port, so a symmetric home's unknown port cannot get through to them.
    assert route(alice, bob) == ("direct" if kinds == ("cone", "cone") else "relayed")

    def relay_is_idle():
        return "vlan_relay_allocations 0" in world.start("public", "curl", "-sf", f"{SIGNAL}/metrics").succeeds()

    if kinds == ("cone", "cone"):
        eventually(relay_is_idle, "a direct link to give up its relay")
    else:
        assert relay_is_idle() == (relay == "coturn")


def test_tls_carries_the_store_and_the_relay(homes):
    world = homes("no-udp", "no-udp")
    options, trust = services.certificate(world)
    world.serve(*options)
    alice, bob = world.players(2)
    assert "cannot be reached" in alice.fails("host", "--signal", f"https://{SERVER}:8080")
    stop = world.capture("public", "tcp")
    bob.join(alice.host("--signal", f"https://{SERVER}:8080", env=trust), env=trust)
    assert route(alice, bob) == "relayed"
    traffic = stop().read_bytes()
    assert b"/api/" not in traffic and b"\x21\x12\xa4\x42" not in traffic


def test_a_relayed_link_moves_to_a_direct_path(homes):
    world = homes("cone", "cone")
    world.start("router2", "nft", "add rule ip home loss ip daddr 203.0.113.11 drop").succeeds()
    alice, bob = world.party(2)
    assert "Relayed" in bob.member.output
    world.homes("loss", 2, 0)
    eventually(lambda: bob.routes()["Alice"] == alice.routes()["Bob"] == "direct", "the direct path")
    assert "Bob is joining again" not in alice.member.output


@pytest.mark.parametrize("blocked", [False, True], ids=["quic", "quic-blocked"])
def test_a_direct_link_uses_quic_unless_the_network_blocks_it(homes, programs, blocked):
    world = homes("cone", "cone")
    if blocked:
        world.start("router2", "nft", "add rule ip home loss meta l4proto udp @th,64,2 3 drop").succeeds()
    alice, bob = world.party(2)
    assert route(alice, bob) == "direct"
    sink, stop = alice.run(programs / "net32.exe", "sink", "8035"), world.capture("router1")
    sink.expect("ready")
    # This variable takes the DLL down the path that it has on Windows.
    bob.run(programs / "net32.exe", "blurt", "10.77.0.1", env={"VLAN_PLAIN_SOCKETS": "1"}).succeeds()
    sink.expect("1048576 bytes")
    pcap = stop()
    quic, dtls = (len(packets(pcap, f"udp and udp[8] {first}")) for first in ["& 0xc0 = 0x40", "= 23"])
    assert (quic > 20, dtls > 20) == (not blocked, blocked)
    assert b"GAME-BYTES" not in pcap.read_bytes()


def test_ipv6_goes_round_the_nat(homes):
    assert route(*homes("symmetric", "symmetric", IPV6="1").party(2)) == "direct"


def test_port_mapping_happens_only_when_asked_for(homes):
    # miniupnpd refuses to work behind an address that is reserved for examples.
    world = homes("symmetric", "symmetric", WAN="11.0.0")
    world.serve(listen="11.0.0.1:8080")
    router = services.upnp_router(world, 1)
    alice, bob = world.players(2)
    for options, expected in [([], "relayed"), (["--map-port"], "direct")]:
        bob.join(alice.host("--signal", "11.0.0.1:8080", *options))
        assert route(alice, bob) == expected
        assert ("PortMapping" in router.output) == bool(options)
        alice.vlan("leave").succeeds()
        bob.member.succeeds()


def test_a_relay_whose_port_the_router_rewrites_does_not_pass_for_a_direct_path(homes):
    world = homes("symmetric", "symmetric", WAN="11.0.0")
    world.serve(listen="11.0.0.1:8080")
    services.upnp_router(world, 1)
    # Linux does this by itself when the flow to the mapped port clashes with one that went out.
    rewrite = "add rule ip home nat ct status dnat ip saddr 11.0.0.1 meta l4proto udp counter snat to :2000-2100"
    world.start("router1", "nft", rewrite).succeeds()
    world.start("router2", "nft", "add rule ip home loss ip daddr 11.0.0.11 drop").succeeds()
    alice, bob = world.players(2)
    bob.join(alice.host("--signal", "11.0.0.1:8080", "--map-port"))
    assert route(alice, bob) == "relayed"
    assert "counter packets 0" not in world.start("router1", "nft", "list chain ip home nat").succeeds()


def test_a_relay_that_answers_too_late_to_be_listed_does_not_spoil_the_join(homes):
    world = homes("symmetric", "symmetric")
    # With these three requests lost, the allocation over UDP comes just after the answer has left.
    lose = "add rule ip home loss udp dport 8080 @th,64,16 3 numgen inc mod 1000 { 0, 1, 3 } counter drop"
    world.start("router2", "nft", lose).succeeds()
    assert route(*world.party(2)) == "relayed"
    listing = ["router2", "nft", "list chain ip home loss"]
    eventually(lambda: "counter packets 3 " in world.start(*listing).succeeds(), "the three losses")


def test_a_relay_over_tcp_is_found_though_five_syns_are_lost(homes):
    world = homes("no-udp", "no-udp")
    services.coturn(world)
    world.serve("--turn", f"turn:{SERVER}:3478?transport=tcp", "--turn-secret", services.TURN_SECRET)
    lose = "add rule ip home loss tcp dport 3478 tcp flags == syn numgen inc mod 1000 < 5 counter drop"
    world.start("router2", "nft", lose).succeeds()
    alice, bob = world.players(2)
    bob.join(alice.host("--signal", SIGNAL))
    assert route(alice, bob) == "relayed"
    assert "counter packets 5 " in world.start("router2", "nft", "list chain ip home loss").succeeds()


def test_with_no_path_and_no_relay_the_player_is_told_what_to_do(homes):
    world = homes("symmetric", "symmetric")
    services.coturn(world)
    world.serve("--turn", f"stun:{SERVER}:3478", "--turn-secret", "unused")
    alice, bob = world.players(2)
    told = bob.fails("join", alice.host("--signal", SIGNAL))
    assert "Cannot reach the host" in told and "--signal" in told


@pytest.mark.parametrize(
    ("kind", "mover"), [("cone", 2), ("symmetric", 2), ("cone", 1)], ids=["direct", "relayed", "host"]
)
def test_a_stream_outlives_an_outage_and_a_new_address(homes, programs, kind, mover):
    world = homes(kind, kind, DELAY_MS="10")
    alice, bob = world.party(2)
    server = alice.run(programs / "net32.exe", "sink", "8035")
    server.expect("ready")
    bob.run(programs / "net32.exe", "trickle", "500")

    def received():
        return alice.member.output.count("socket.bytes.received")

    # Only bytes show that the client's connect has returned too.
    eventually(received, "the stream to begin")
    world.homes("loss", mover, 100)
    world.homes("move", mover, 99)
    time.sleep(15)
    before = received()
    world.homes("loss", mover, 0)
    ended = time.monotonic()
    eventually(lambda: received() > before, "the stream to flow")
    print(f"flowed again after {time.monotonic() - ended:.1f} s")
    assert "500000 bytes, then 0" in server.succeeds()


def test_after_a_long_outage_streams_reset_and_the_friend_rejoins(homes, programs):
    world = homes("cone", "cone")
    alice, bob = world.party(2)
    alice.run(programs / "net32.exe", "sink", "8035").expect("ready")
    client = bob.run(programs / "net32.exe", "hold", "10.77.0.1")
    client.expect("connected")
    world.homes("loss", 2, 100)
    alice.vlan("rotate").succeeds()
    assert "0 bytes, then 10054" in client.succeeds()
    alice.member.expect("Lost the connection to Bob")
    world.homes("loss", 2, 0)
    eventually(lambda: "Alice" in bob.routes(), "the rejoin")
    assert route(alice, bob) == "direct"
    assert bob.status()["address"] == "10.77.0.2"


@pytest.mark.parametrize(("kind", "udp"), [("cone", "ok"), ("no-udp", "absent")])
def test_doctor(homes, kind, udp):
    world = homes(kind)
    world.serve()
    alice = Player(world, 1, "Alice")
    report = {
        line.split()[1]: line.split()[0] for line in alice.vlan("doctor", "--signal", SIGNAL).succeeds().splitlines()
    }
    assert report == {"Wine": "ok", "DLL": "ok", "Server": "ok", "UDP": udp, "Relay": "ok"}
    assert alice.fails("doctor", "--wine", "/missing", "--signal", f"{SERVER}:1").count("FAILED") == 3


def test_a_dual_stack_server_finds_ipv4_players_their_direct_path(homes):
    world = homes("cone", "cone", "no-udp")
    world.serve("--public-ip", SERVER, listen="[::]:8080")
    alice, bob, carol = world.players(3)
    invite = alice.host("--signal", SIGNAL)
    bob.join(invite)
    carol.join(invite)
    eventually(lambda: alice.routes() == {"Alice": "local", "Bob": "direct", "Carol": "relayed"}, alice.routes)


def test_relay_only_players_meet_behind_a_nat_that_does_not_loop_back(homes):
    world = homes("cone", "cone")
    world.serve()
    rule = f"chain out {{ type filter hook output priority 0; ip daddr {SERVER} meta l4proto udp drop; }}"
    world.start("public", "nft", f"table ip nat1to1 {{ {rule}; }}").succeeds()
    alice, bob = world.players(2)
    bob.join(alice.host("--signal", SIGNAL, "--relay-only"), "--relay-only")
    assert bob.routes()["Alice"] == "relayed"
