"""Versus play: real duel programs, `vlan find`, and the matchmaker under load."""

import re
import resource
import shutil
import subprocess
import time
from collections import Counter

from playwright.sync_api import sync_playwright

import services
from browser import Desk
from world import PEER, ROOT, SERVER, SIGNAL, VLAN, eventually

DUEL = ROOT / "target/debug/examples/duel"
RESULT = r"after (\d+) frames, checksum (\w+)\."


def rider(world, home, *args, server=SIGNAL):
    process = world.start(home, DUEL, "--home", world.folder / f"rider{home}", "--server", server, *args)
    process.handle = process.expect(r"You are (.*)\.\n")[1]
    return process


def accept(*riders, times=1):
    for each in riders:
        each.expect(rf"(?s)(Play against.*){{{times}}}")
        each.tell("y")


def find(*riders):
    for each in riders:
        each.tell("find")
    accept(*riders)


def same_results(riders, count, seconds=60):
    for each in riders:
        each.expect(rf"(?s)(Saved as.*){{{count}}}", seconds)
        each.expect(rf"(?s)(rematch · leave.*){{{count}}}", 10)
    first, second = (re.findall(RESULT, each.output) for each in riders)
    assert first == second
    return first


def test_ten_thousand_frames_on_a_bad_line_direct_and_relayed(homes, tmp_path):
    matches = {}
    # With this much loss a direct path is not healthy, so it is taken only where no relay works.
    no_relay = ["--turn", f"turn:{SERVER}:9", "--turn-secret", "none"]
    for route, kind, options in [("direct", "cone", no_relay), ("relayed in us-east", "symmetric", [])]:
        world = homes(kind, kind, DELAY_MS="20", JITTER_MS="20")
        world.folder = tmp_path / kind
        world.folder.mkdir()
        world.serve("--region", "us-east", *options)
        world.homes("burst", 2, 5)
        matches[route] = [rider(world, home, "--frames", 10_000) for home in [1, 2]]
        find(*matches[route])

    for route, riders in matches.items():
        assert riders[0].expect(r"Playing, (.*)\.\n")[1] == route
        ((frames, checksum),) = same_results(riders, 1, 300)
        assert frames == "10000"
        seen = riders[0].expect(rf"{route}, (\d+) ms, jitter (\d+), loss (\d+) %, (\d+) rollbacks of \S+, (\d+) stalls")
        print(seen[0])
        assert all(int(figure) > least for figure, least in zip(seen.groups(), [60, 4, -1, 100], strict=False))

        riders[1].tell("leave")
        riders[1].tell("replay")
        assert riders[1].expect("Replayed: .*" + RESULT).groups() == (frames, checksum)
        riders[0].expect("The other player left")
        saved = riders[0].expect(r'Saved as "(.*)"')[1]
        script = "console.log(require(process.argv[1]).play(fs.readFileSync(process.argv[2])))"
        in_wasm = subprocess.check_output(["node", "-e", script, ROOT / "target/duel/duel_rules.js", saved])
        assert int(in_wasm) == int(checksum, 16)


def test_guests_meet_by_code_rematch_and_outlast_a_new_address(homes):
    world = homes("cone", "cone", DELAY_MS="5")
    world.serve()
    riders = alice, bob = [rider(world, home, "--guest", "--frames", 480) for home in [1, 2]]
    alice.tell("find")
    alice.expect("Guests can only")
    alice.tell("create")
    bob.tell("VS 2222-2222")
    bob.expect("No room has that code")
    bob.tell(" " + alice.expect(r"VS \w{4}-\w{4}(?=\. Give)")[0].lower() + "\r")
    accept(alice, bob)
    same_results(riders, 1)

    for each in riders:
        each.tell("rematch")
    for each in riders:
        each.expect(r"(?s)(Playing, direct.*){2}")
    time.sleep(1)
    world.homes("move", 2, 99)
    first, second = same_results(riders, 2)
    assert first != second and int(re.findall(r"(\d+) stalls", alice.output)[1]) > 100


def test_a_challenge_takes_the_relay_that_is_best_for_both(homes):
    world = homes("cone", "cone", "cone")
    store = services.redis(world)
    for port, region in [(8081, "us-east"), (8082, "eu-west")]:
        world.serve("--store", store, "--region", region, listen=f"{SERVER}:{port}")
    lossy = "ip daddr 203.0.113.12 udp sport 8081 numgen random mod 100 < 8 drop"
    chain = f"chain out {{ type filter hook output priority 0; {lossy}; tcp sport 8081 ip daddr 203.0.113.12 drop; }}"
    world.start("public", "nft", f"table ip bad {{ {chain}; }}").succeeds()
    alice = rider(world, 1, "--frames", 60, "--relay-only", server=f"http://{SERVER}:8081")
    bob, carol = (rider(world, home, "--frames", 60, server=f"http://{SERVER}:8082") for home in [2, 3])
    for answer in ["decline", "accept"]:
        before = bob.output.count("challenges you")
        alice.tell(f"Fight {bob.handle.upper()}")
        bob.expect(rf"(?s)({alice.handle} challenges you.*){{{before + 1}}}")
        bob.tell(f"fight {answer}")
        alice.expect("declined")
    accept(alice, bob)
    assert alice.expect(r"Playing, (.*)\.\n")[1] == "relayed in eu-west"
    same_results([alice, bob], 1)
    assert alice.handle not in carol.output


def test_a_line_beyond_the_ceilings_gives_no_match(homes):
    world = homes("cone", "cone", DELAY_MS="70")
    world.serve()
    riders = [rider(world, home) for home in [1, 2]]
    find(*riders)
    for each in riders:
        each.expect("No connection between you is good enough for a match.\nLooking for an opponent")


def test_training_in_a_terminal(homes):
    world = homes("cone")
    game = world.start(1, "script", "-qfec", f"stty rows 24 cols 80; {DUEL} --home {world.folder}", "/dev/null")
    game.expect("train · find")
    game.tell("train\r")
    game.expect("Arrows steer")
    game.tell("w")
    game.expect("1 Them")
    game.tell("\x03")
    game.expect(r"Result: 0 to \d")
    game.tell("quit\r")
    assert "\x1b[?1049l" in game.succeeds()


def test_the_command_and_the_page_pair_players_of_one_build(homes, programs):
    world = homes("cone", "cone", "cone")
    world.serve()
    alice, bob, carol = players = world.players(3)
    for player, build in zip(players, ["net32.exe", "net32.exe", "net64.exe"], strict=True):
        (world.folder / player.name).mkdir()
        game = shutil.copy(programs / build, world.folder / player.name / "game.exe")
        player.vlan("games", "--add", game).succeeds()
    assert "--signal" in alice.fails("find", "--game", "game")
    for player in [carol, alice]:
        player.member = player.vlan("find", "--game", "GAME", "--signal", SIGNAL, "--name", player.name, "--log=trace")
        player.member.expect("Looking for an opponent")

    with sync_playwright() as playwright:
        desk = Desk(playwright, bob)
        desk.choose("Find")
        desk.page.get_by_role("combobox", name="Game").select_option("game")
        desk.fill("Server", SIGNAL)
        desk.look("find")
        desk.press("Find an opponent")
        desk.sees("Alice")
        alice.member.expect("You have an opponent. You are Alice, at 10.77.0.1")
        sink = alice.run(programs / "net32.exe", "sink", "8035")
        sink.expect("ready")
        bob.run(programs / "net32.exe", "blurt", "10.77.0.1")
        sink.expect("1048576 bytes")
        desk.close()
    assert "Found one" not in carol.member.output
    assert not re.search("#room=|a=fingerprint", world.server.output + alice.member.output)


def test_a_crowd_of_ten_thousand_is_paired_once_while_an_instance_dies(homes):
    count, world = 10_000, homes()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    url, store = "http://127.0.0.1:8080", services.redis(world)

    def instance(port):
        return world.service(port, VLAN, "serve", "--listen", f"127.0.0.1:{port}", "--url", url, "--store", store)

    first, second = instance(8081), instance(8082)
    # A proxy would need two descriptors for each player. This one never learns that an instance is dead.
    balance = "tcp dport 8080 redirect to : numgen inc mod 2 map { 0 : 8081, 1 : 8082 }"
    world.start(
        "public", "nft", f"table ip both {{ chain out {{ type nat hook output priority 0; {balance}; }}; }}"
    ).succeeds()
    world.start("public", "sysctl", "net.ipv4.ip_local_port_range=10000 65000").succeeds()
    crowd = world.start("public", PEER, "queue", url, count)

    def lines(kind):
        assert crowd.popen.poll() is None, crowd.output[-500:]
        time.sleep(0.2)
        return re.findall(rf"^{kind} (.*)\n", crowd.output, re.MULTILINE)

    eventually(lambda: len(lines("matched")) > count / 4, "the first matches", 180)
    first.popen.kill()
    assert len(lines("matched")) < count * 0.9
    eventually(lambda: len(lines("matched")) >= count, lambda: f"all, of whom {len(lines('matched'))} are matched", 120)

    matched = [line.split() for line in lines("matched")]
    opponents = {own: (match, theirs) for match, own, theirs, _ in matched}
    assert len(opponents) == len(matched) == count
    assert all(opponents[theirs] == (match, own) for own, (match, theirs) in opponents.items())
    assert set(Counter(match for match, _ in opponents.values()).values()) == {2}
    for kind in ["proposed", "matched"]:
        waits = sorted(int(line.split()[-1]) for line in lines(kind))
        print(kind, len(waits), "p50, p99 and max, ms:", [waits[at] for at in [count // 2, count * 99 // 100, -1]])
    print("peak MiB:", second.mib("VmHWM"))


def test_an_instance_that_starts_late_knows_who_waits(homes):
    world = homes("cone", "cone")
    store = services.redis(world)
    world.serve("--store", store)
    alice = rider(world, 1, "--frames", 60)
    alice.tell("create")
    code = alice.expect(r"VS \w{4}-\w{4}(?=\. Give)")[0]
    eventually(
        lambda: "1" in world.start("public", "redis-cli", "exists", "vlan:versus1:snapshot").succeeds(), "it", 60
    )
    world.serve("--store", store, listen=f"{SERVER}:8082")
    bob = rider(world, 2, "--frames", 60, server=f"http://{SERVER}:8082")
    bob.tell(code)
    accept(alice, bob)
    same_results([alice, bob], 1)
