"""The real program against misbehaving peers, long use and sudden death."""

import itertools
import os
import re
import statistics
import time
from pathlib import Path

import pytest

from world import PEER, SERVER, VLAN, Player, eventually

LOCAL = "http://127.0.0.1:8080"


def room(world):
    """A host, and an honest server at 10.77.0.2. Everyone is on one machine, so no line slows an offender."""
    server = world.service(8080, VLAN, "serve", "--listen", "127.0.0.1:8080")
    host = Player(world, "public", "Alice")
    host.member = host.vlan("host", "--signal", LOCAL, "--log=info")
    invite = host.member.expect(r"(http\S+#room\S+)\n")[1]
    victim = world.start("public", PEER, "friend", invite)
    victim.expect("ready 10.77.0.2")
    return server, host, victim, invite


@pytest.mark.parametrize(
    ("offence", "seconds", "verdict"),
    [
        ("forged-source", 20, "Disconnected Rogue, because it used a source address that is not its own"),
        ("ignored-credit", 20, "Disconnected Rogue, because it sent more than its credit"),
        ("opens", 20, "Disconnected Rogue, because it kept opening streams"),
        ("deaf", 60, "Lost the connection to Rogue"),
        ("broadcasts", 60, "Disconnected Rogue, because it kept .* broadcasting past the limit"),
        # These have no link to lose, and anyone can write to a store.
        ("joins", 3, None),
        ("records", 3, None),
    ],
)
def test_a_misbehaving_peer_harms_nobody(homes, offence, seconds, verdict):
    world = homes()
    _, host, victim, invite = room(world)
    bystander = world.start("public", PEER, "join", invite, "10.77.0.2", "paced", "--seconds", 6)
    bystander.expect(r"\d\n")
    rogue = world.start("public", PEER, "rogue", invite, offence, "--seconds", seconds)
    if verdict:
        host.member.expect(verdict)
        rogue.popen.kill()
    else:
        rogue.succeeds()
    waits = sorted(float(line) / 1000 for line in bystander.succeeds().split())
    print(f"{offence}: p99 {waits[len(waits) * 99 // 100]:.0f} ms, host's peak {host.member.mib('VmHWM')} MiB")
    assert len(waits) == 375 and max(host.member.mib("VmHWM"), victim.mib("VmHWM")) < 100
    assert offence != "records" or host.member.output.count("peer.admitted") == 3


def test_a_friend_reconnects_through_a_crowd_of_false_knocks(homes, programs):
    world = homes("cone", "cone")
    alice, bob = world.party(2)
    # The server limits no logins from loopback, so this one stands for many addresses.
    world.start("public", *f"ip route replace local {SERVER} dev lo src 127.0.0.1".split()).succeeds()
    world.start("public", PEER, "rogue", world.invite, "joins", "--seconds", 200)
    # The host answers 576 knocks before it ignores any, and the store holds 640.
    eventually(lambda: alice.member.output.count('"reason":"Flood"') > 64, "a full door", 60)
    sink = alice.run(programs / "net32.exe", "sink", "8035")
    sink.expect("ready")
    bob.run(programs / "net32.exe", "trickle", "200")
    sink.expect("connected")
    world.homes("move", 2, 99)
    assert "200000 bytes, then 0" in sink.succeeds() and "peer.transport.stalled" in bob.member.output


def test_a_soak_with_churn_leaves_memory_and_descriptors_flat(homes, monkeypatch):
    """Six members: the host, a server, two who stay and send, and two who come and go."""
    seconds, world = int(os.environ.get("SOAK_SECONDS", "30")), homes()
    is_short = seconds <= 30
    if is_short:
        # By default glibc keeps up to 10 MiB of freed buffers, which in so few turns can look like a leak, or hide one.
        monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.mmap_threshold=131072")
    server, host, victim, invite = room(world)

    def worker(work, time):
        return world.start("public", PEER, "join", invite, "10.77.0.2", work, "--seconds", time)

    steady = [worker("paced", seconds + 15) for _ in range(2)]
    watched = {"server": server, "host": host.member, "friend": victim, "sender": steady[0]}
    visitor, samples, end = Player(world, "public", "Bob"), [], time.monotonic() + seconds
    for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        visitor.join(invite)
        passing = worker(["bulk", "udp", "lockstep"][turn % 3], 0.2)
        passing.succeeds()
        [lambda: visitor.vlan("leave"), lambda: host.vlan("kick", "Bob"), visitor.member.popen.kill][turn // 3 % 3]()
        visitor.member.wait()
        # A door takes 20 knocks from one player in two minutes.
        time.sleep(1.6 if is_short else 6)
        samples.append({name: (each.mib("VmRSS"), descriptors(each)) for name, each in watched.items()})

    third = len(samples) // 3
    for name in watched:
        (memory, files), (memory_then, files_then) = (
            map(statistics.median, zip(*(sample[name] for sample in part), strict=True))
            for part in [samples[third : 2 * third], samples[-third:]]
        )
        print(f"{name}: {memory} to {memory_then} MiB, {files} to {files_then} descriptors, {len(samples)} turns")
        assert memory_then <= memory * 1.1 + 4 and files_then <= files + 8, name
    for each in steady:
        each.succeeds()


def descriptors(process):
    return len(list(Path(f"/proc/{process.popen.pid}/fd").iterdir()))


@pytest.mark.parametrize("call", ["unlink,unlinkat", "close"])
def test_once_leave_returns_the_home_and_the_port_are_free_however_slow_the_member(homes, call):
    (alice,) = homes("cone").players(1)
    host = ["host", "--listen", "127.0.0.1:8080"]
    slowed = ["strace", "-fo", "/dev/null", "-e", f"trace={call}", "-e", f"inject={call}:delay_enter=150ms"]
    alice.start(*slowed, VLAN, *host).expect("Your room is open")
    alice.vlan("leave").succeeds()
    alice.vlan(*host).expect("Your room is open")


@pytest.mark.parametrize("call", ["write", "fsync", "rename,renameat,renameat2"])
def test_a_kill_during_a_write_leaves_every_file_whole_and_private(homes, programs, call):
    world = homes("cone")
    (alice,) = world.players(1)

    def killed(*args):
        options = ["-f", "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL"]
        # Threads write to wake each other, and only writes of our files are of interest.
        options += ["-e", "status=unfinished", "-y"]
        process = alice.start("sh", "-c", 'umask 0; exec "$@"', "sh", "strace", *options, VLAN, *args)
        assert process.wait() != 0 and re.search(r"/\.tmp", process.output), process.output

    killed("host")
    assert not (alice.folder / "identity.json").exists()
    alice.vlan("games", "--add", programs / "net32.exe").succeeds()
    before = (alice.folder / "settings.json").read_bytes()
    killed("games", "--add", programs / "old32.exe")
    assert (alice.folder / "settings.json").read_bytes() == before

    alice.host()
    for name in [".", "identity.json", "settings.json", "member.json", "member.ticket", *alice.folder.glob(".tmp*")]:
        assert (alice.folder / name).stat().st_mode & 0o077 == 0, name
