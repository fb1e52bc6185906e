"""Work that fills a core or a line, so one contender runs at a time."""

import statistics
import time

from contenders import ALL, DLL, KERNEL, NEBULA, RUST, STOCK, WIREGUARD, C, Line, line
from report import Plan, heading, machine_cpu_seconds, numbers, percentile, row, spread


def in_turn(on: Line, work: str, seconds: float, repeats: int, without: tuple[str, ...] = ()) -> dict[str, list[float]]:
    """Each contender's median, for each repeat."""
    medians: dict[str, list[float]] = {name: [] for name in on.contenders if name not in without}
    for _ in range(repeats):
        for name, runs in medians.items():
            runs.append(statistics.median(numbers(on.contenders[name].start(work, seconds))))
    return medians


def cells(medians: dict[str, list[float]], digits: int) -> list[str]:
    return [spread(medians[name], digits) if name in medians else "" for name in ALL]


def clean(plan: Plan) -> None:
    heading("No delay, µs", *ALL)
    with line(ALL, 0) as on:
        for title, work, digits, without in [
            ("TCP round trip", "lockstep", 0, ()),
            ("UDP round trip", "udp", 0, (STOCK,)),
            ("`select` and one byte", "poll", 2, (STOCK,)),
            ("`select` on 64 sockets", "many", 1, (STOCK, RUST, C)),
        ]:
            row(title, *cells(in_turn(on, work, plan.seconds / 30, plan.repeats, without), digits))
    with line([DLL, RUST], 0, "symmetric") as on:
        row("TCP round trip, relayed", *cells(in_turn(on, "lockstep", plan.seconds / 30, plan.repeats), 0))


def bulk(plan: Plan) -> None:
    heading("Bulk, MB/s", *ALL)
    seconds, tunnels = plan.seconds / 5, [DLL, RUST, NEBULA, WIREGUARD]
    with line(ALL, 0) as on:
        rates: dict[str, list[float]] = {name: [] for name in ALL}
        costs: dict[str, list[float]] = {name: [] for name in ALL}
        for name in ALL * plan.repeats:
            before = machine_cpu_seconds()
            rates[name] += numbers(on.contenders[name].start("bulk", seconds))
            costs[name].append((machine_cpu_seconds() - before) / (rates[name][-1] * seconds / 1000))
        memory = [each.carrier.mib("VmHWM") if each.carrier else "" for each in on.contenders.values()]
    row("No delay", *cells(rates, 0))
    row("Its CPU on the whole machine, s/GB", *cells(costs, 1))
    row("Its receiver's peak memory, MiB", *memory)
    with line(tunnels, 40) as on:
        row("40 ms", *cells(in_turn(on, "bulk", seconds, plan.repeats), 1))
        # There, a batch of packets has already been cut up, so that they are lost one by one.
        on.shape("loss", 1, at_server=True)
        row("40 ms, 1 % loss", *cells(in_turn(on, "bulk", seconds, plan.repeats), 1))
    for title, round_trip_ms, kind, small_buffers in [
        ("No delay, 208 KiB buffer", 0, "cone", True),
        ("40 ms, 208 KiB buffer", 40, "cone", True),
        ("40 ms, relayed", 40, "symmetric", False),
    ]:
        with line([DLL], round_trip_ms, kind, small_buffers) as on:
            row(title, *cells(in_turn(on, "bulk", seconds, plan.repeats), 1))


def narrow(plan: Plan) -> None:
    names, seconds = [DLL, NEBULA, KERNEL], plan.seconds / 5
    heading("At 40 ms", "Through", "p99 beside its own bulk, ms", "That bulk, MB/s", "Share left to a TCP flow, %")
    with line(names, 40) as on:
        for rate, tried in [("5mbit", names), ("1mbit", [DLL]), ("50mbit", [DLL])]:
            on.shape("rate", rate)
            for name in tried:
                each, delays, loads, shares = on.contenders[name], [], [], []
                for _ in range(plan.repeats):
                    load = each.start("bulk", seconds + 1, second=True)
                    time.sleep(1)
                    delays.append(percentile(numbers(each.start("paced", seconds)), 0.99) / 1000)
                    loads += numbers(load)
                    both = each.start("bulk", seconds, second=True), on.contenders[KERNEL].start("bulk", seconds)
                    (ours,), (tcp,) = map(numbers, both)
                    shares.append(100 * tcp / (tcp + ours))
                row(f"{rate.removesuffix('mbit')} Mbit/s", name, spread(delays, 0), spread(loads, 2), spread(shares, 0))
