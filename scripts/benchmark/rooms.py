"""Members and servers as a whole."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable

from contenders import WINDOWS, homes
from report import Plan, cpu_seconds, heading, numbers, percentile, row, spread
from world import PEER, SIGNAL, Player

ROOMS, ROOMS_A_HOME = 1000, 250


def timed(repeats: int, work: Callable[[], object], then: Callable[[], object] = lambda: None) -> list[float]:
    times = []
    for _ in range(repeats):
        start = time.monotonic()
        work()
        times.append(time.monotonic() - start)
        then()
    return times


def joining(friend: Player, invite: str, repeats: int) -> str:
    def join() -> None:
        friend.vlan("join", invite).expect("Connected to the host")

    return spread(timed(repeats, join, lambda: friend.vlan("leave").succeeds()), 2)


def idle_percent(pid: int, seconds: float) -> str:
    time.sleep(1)
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return f"{(cpu_seconds(pid) - before) / seconds * 100:.2f}"


def rooms(plan: Plan) -> None:
    heading("At 40 ms", "Joined after, s", "Memory, MiB", "Idle CPU, %")
    for title, kind in [("Direct", "cone"), ("Relayed", "symmetric")]:
        with homes(2, 40, kind) as world:
            host, friend = world.players(2)
            invite = host.vlan("host", "--signal", SIGNAL).expect(r"(http\S+)\n")[1]
            joined, member = joining(friend, invite, plan.repeats), friend.vlan("join", invite)
            member.expect("Connected to the host")
            # A relayed member first spends 23 s on one more try at a direct path.
            time.sleep(25 if kind == "symmetric" else 0)
            idle = idle_percent(member.popen.pid, plan.seconds / 3)
            row(title, joined, member.mib("VmHWM"), idle)

    heading("Round trip between friends", "Over one link, ms", "Through the host, ms")
    for round_trip_ms in [0, 40]:
        with homes(3, round_trip_ms) as world:
            invite = world.start(1, PEER, "host", SIGNAL).expect(r"(http\S+)\n")[1]
            other = world.start(2, PEER, "friend", invite).expect(r"ready (\S+) ")[1]
            cells = []
            for address in ["10.77.0.1", other]:
                runs = [numbers(world.start(3, PEER, "join", invite, address, "lockstep")) for _ in range(plan.repeats)]
                cells.append(spread([statistics.median(run) / 1000 for run in runs], 2))
            row(f"{round_trip_ms} ms between homes", *cells)

    heading("16 members, 30 broadcasts a second each", "p50, ms", "p99, ms", "Max, ms", "Lost")
    with homes(1, 0) as world:
        crowds = []
        for _ in range(plan.repeats):
            crowds.append(world.start(1, PEER, "crowd", SIGNAL, "--seconds", plan.seconds / 3))
            crowds[-1].succeeds()
        runs = [[sample / 1000 for sample in numbers(crowd)] for crowd in crowds]
        lost = sum(int(count) for crowd in crowds for count in re.findall(r"lost (\d+)", crowd.output))
        p50, p99 = (spread([percentile(run, share) for run in runs], 2) for share in [0.5, 0.99])
        row("From send to receipt", p50, p99, f"{max(map(max, runs)):.1f}", f"{lost} of {lost + sum(map(len, runs))}")


def parts(plan: Plan) -> None:
    heading("Part", "Measured")
    with homes(ROOMS // ROOMS_A_HOME + 1, 0) as world:
        for size in [64, 16384]:
            runs = [numbers(world.start(1, PEER, "codec", size, "--seconds", 0.3)) for _ in range(plan.repeats)]
            row(f"Encoding and decoding {size} bytes, µs", spread([statistics.median(run) for run in runs], 3))

        player = Player(world, 1, "Alice")
        player.vlan("host").expect("http")
        player.run(WINDOWS, "serve", 9000).expect("ready")
        game = int(subprocess.check_output(["pgrep", "--newest", "--exact", WINDOWS.name]))
        row("A game blocked in `accept`, CPU %", idle_percent(game, plan.seconds / 5))
        start = [WINDOWS, "udp", "10.77.0.1", 9000, 0]
        row("`vlan run` to exit, s", spread(timed(plan.repeats, lambda: player.run(*start).succeeds()), 2))
        start[2] = "127.0.0.1"
        row("`wine` to exit, s", spread(timed(plan.repeats, lambda: player.start("wine", *start).succeeds()), 2))
        player.vlan("leave").succeeds()

        hosts = [world.start(home + 2, PEER, "rooms", SIGNAL, ROOMS_A_HOME) for home in range(ROOMS // ROOMS_A_HOME)]
        invites = [each.expect(r"(http\S+)\n", 120)[1] for each in hosts]
        row(f"`vlan serve` with {ROOMS:,} rooms, CPU %", idle_percent(world.server.popen.pid, 2 * plan.seconds))
        row("Its memory, MiB", world.server.mib("VmHWM"))
        row("Joining one of them, s", joining(player, invites[0], plan.repeats))
