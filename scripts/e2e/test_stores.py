"""Each kind of record store, and `vlan serve` as an operator runs it."""

import os
import re
import signal
import time

import services
from world import ROOT, SERVER, SIGNAL, Player, eventually, packets

BERRRY = f"http://{SERVER}:7100"


def suite(world, stores, test="a_store_from_outside", place=1):
    """Runs the tests that every store must pass. `scripts/test` has built them."""
    command = ["env", f"VLAN_TEST_STORE={stores}", ROOT / "target/store-suite", "--ignored", test]
    assert "1 passed" in world.start(place, *command).succeeds()


def sign_in(player, token):
    login = player.vlan("login", BERRRY)
    login.tell(f"\ufeff {token} \r")
    return login


def test_the_suite_on_nostr_berrry_and_redis(homes):
    world = homes("cone")
    services.nostr_relay(world, 7001)
    suite(world, f"ws://{SERVER}:7001 ws://{SERVER}:7001")
    services.berrry(world, 7100)
    suite(world, f"{BERRRY}#token-0001 {BERRRY}#token-0002")
    store = services.redis(world)
    for port in [8081, 8082]:
        world.serve("--store", store, listen=f"{SERVER}:{port}")
    suite(world, f"http://{SERVER}:8081 http://{SERVER}:8082")
    world.serve("--store", store, listen="127.0.0.1:8083")
    suite(world, "http://127.0.0.1:8083", "full_keys_from_outside", "public")


def test_doom_over_nostr_while_any_one_relay_works(homes):
    world = homes("cone", "cone")
    services.coturn(world)
    relays = [services.nostr_relay(world, port) for port in [7001, 7002]]
    urls = ",".join(f"ws://{SERVER}:{port}" for port in [7000, 7001, 7002])
    alice, bob = world.players(2)
    # No event is shorter than this.
    events = "tcp dst port 7002 and greater 300"
    invite = alice.host("--internet", "--nostr-relay", urls, "--stun", f"{SERVER}:3478")
    time.sleep(1)
    os.killpg(relays[0].popen.pid, signal.SIGKILL)
    assert alice.start("curl", "-s", f"http://{SERVER}:7001").wait() != 0
    stop = world.capture(2, events)
    bob.join(invite)
    assert bob.routes()["Alice"] == "direct"
    assert 2 <= len(packets(stop())) <= 4, "the friend sends a join and an answer"
    stop = world.capture("public", events)
    assert "identical" in world.play("play-doom", SERVER_RUN=alice.runner(), CLIENT1_RUN=bob.runner(), HEAD_START="8")

    assert packets(stop()) == []


def test_a_host_subscribes_again_once_a_nostr_relay_has_closed_its_subscription(homes):
    world = homes("cone", "cone")
    services.coturn(world)
    relay = services.nostr_relay(world, 7001, script="fickle_relay.py")
    alice, bob = world.players(2)
    invite = alice.host("--internet", "--nostr-relay", f"ws://{SERVER}:7001", "--stun", f"{SERVER}:3478")
    relay.expect("subscription 2")
    bob.join(invite)


def test_berrry_accounts(homes):
    world = homes("cone", "cone")
    services.coturn(world)
    services.berrry(world, 7100)
    (alice, bob), options = world.players(2), ["--signal", BERRRY, "--stun", f"{SERVER}:3478"]
    assert "vlan login" in alice.fails("host", *options)

    login = alice.vlan("login", BERRRY)
    alice.start("curl", "-sfL", login.expect(r"(http\S+)\n")[1]).succeeds()
    assert "You are signed in" in login.succeeds()
    sign_in(bob, "brry_rw_12345678").expect("deploys apps")
    sign_in(bob, "expired-token").expect("did not take")
    sign_in(bob, "token-0002").succeeds()
    assert (bob.folder / "accounts.json").stat().st_mode & 0o077 == 0

    assert "--show-email" in alice.fails("host", *options, "--public", "Friday")
    alice.host(*options, "--public", "Friday", "--show-email", "--no-approval")
    bob.join(bob.vlan("rooms", "--signal", BERRRY).succeeds().split()[-1])
    assert bob.routes()["Alice"] == "direct"
    invite = re.search(r"http\S+", alice.vlan("ban", "Bob").succeeds())[0]
    bob.member.wait()
    (bob.folder / "identity.json").unlink()
    assert "Host denied access" in bob.fails("join", invite)
    assert "example.org" not in alice.member.output + bob.member.output

    world.serve()
    stop = world.capture("public", "tcp port 8080")
    bob.join(Player(world, 1, "Carol").host("--signal", SIGNAL), env={"VLAN_HOST_TOKEN": "token-for-hosting"})
    assert b"token-" not in stop().read_bytes()


def test_a_wrong_server_address_is_not_taken_for_a_missing_account(homes):
    world = homes("cone")
    world.serve()
    services.berrry(world, 7100)
    world.service(8000, "python3", "-m", "http.server", "--bind", SERVER, 8000)
    (alice,) = world.players(1)
    for address, cause in [
        (f"http://{SERVER}:8000", "(HTTP 404); check its host name and port"),
        (f"{SIGNAL}/vlan", "(HTTP 404); check the path /vlan"),
        (f"{BERRRY}/app/", "(HTTP 404); check the path /app/"),
    ]:
        for command in ["host", "rooms"]:
            assert cause in alice.fails(command, "--signal", address)


def test_a_nostr_relay_that_rejects_the_answer_is_named_with_its_reason(homes):
    world = homes("cone", "cone")
    services.coturn(world)
    # The join request and the offer are accepted.
    services.nostr_relay(world, 7001, script="rate_limited_relay.py")
    alice, bob = world.players(2)
    invite = alice.host("--internet", "--nostr-relay", f"ws://{SERVER}:7001", "--stun", f"{SERVER}:3478")
    output = bob.fails("join", invite, "--log=debug")
    assert "to send your answer to the host: the server refused a record (rate-limited: slow down)" in output
    assert '"event":"store.unavailable"' in output


def test_killing_one_of_two_instances_loses_no_room_and_no_join(homes):
    world = homes("cone", "cone", DELAY_MS="10")
    services.coturn(world)
    options = ["--store", services.redis(world), "--url", SIGNAL, "--turn", f"stun:{SERVER}:3478", "--turn-secret", "x"]
    instances = [world.serve(*options, listen=f"{SERVER}:{port}") for port in [8081, 8082]]
    services.haproxy(world, 8081, 8082)
    alice = Player(world, 1, "Alice")
    invite = alice.host("--signal", SIGNAL, "--public", "Friday", "--no-approval")
    joins = []
    for number in range(8):
        joins.append(Player(world, 2, f"Friend{number}").knock(invite))
        time.sleep(0.1)
        if number == 4:
            instances[0].popen.kill()
    for join in joins:
        join.expect("Connected to the host")
    eventually(lambda: len(alice.routes()) == 9, "everyone to be listed")
    assert invite in alice.vlan("rooms", "--signal", SIGNAL).succeeds()


def test_an_instance_subscribes_again_once_redis_has_gone_silent(homes):
    world = homes("cone")
    world.serve("--store", services.redis(world))

    def subscribers():
        clients = world.start("public", "redis-cli", "client", "list", "type", "pubsub").succeeds()
        return set(re.findall(r" addr=\S+:(\d+)", clients))

    (port,) = eventually(subscribers, "the subscription")
    chain = f"chain in {{ type filter hook input priority 0; tcp sport 6379 tcp dport {port} drop; }}"
    world.start("public", "nft", f"table ip silence {{ {chain}; }}").succeeds()
    eventually(lambda: time.sleep(1) or subscribers() - {port}, "another", 60)
    suite(world, f"{SIGNAL} {SIGNAL}")


def test_a_host_token_health_and_graceful_shutdown(homes):
    world = homes("symmetric", "symmetric")
    world.serve("--host-token", "sesame")
    alice, bob = world.players(2)
    assert "--host-token" in alice.fails("host", "--signal", SIGNAL)
    bob.join(alice.host("--signal", SIGNAL, env={"VLAN_HOST_TOKEN": "sesame\r\n"}))
    assert bob.routes()["Alice"] == "relayed"
    world.start("public", "curl", "-sf", f"{SIGNAL}/health").succeeds()
    world.server.popen.terminate()
    assert "sesame" not in world.server.succeeds()
