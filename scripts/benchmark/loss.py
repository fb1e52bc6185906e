"""Thin streams on lossy lines. They leave the lines and the cores idle, so many run at once."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from contenders import ALL, DLL, KERNEL, NEBULA, OUT, RUST, STOCK, WIREGUARD, Line, line
from report import Plan, heading, numbers, percentile, row, spread

STALL_MS = 100


@dataclass(frozen=True)
class Setting:
    title: str
    work: str
    percent: int
    how: str = "loss"
    round_trip_ms: int = 40
    kind: str = "cone"


@dataclass
class Result:
    #: Milliseconds, for each repeat.
    runs: list[list[float]]
    wire_bytes: int

    @property
    def samples(self) -> list[float]:
        return [sample for run in self.runs for sample in run]

    def p99(self) -> str:
        return spread([percentile(run, 0.99) for run in self.runs], 0, percentile(self.samples, 0.99))


CURVE = [Setting("lockstep", "lockstep", percent) for percent in [0, 2, 5]]
PACED = [Setting("paced", "paced", percent) for percent in [2, 5]]
VARIED = [
    *(Setting("bursts of three", "lockstep", percent, how="burst") for percent in [2, 5]),
    *(Setting("six players", "six", percent) for percent in [2, 5]),
    *(Setting(f"at {ms} ms", "lockstep", 5, round_trip_ms=ms) for ms in [20, 150]),
    Setting("vlan relayed", "lockstep", 5, kind="symmetric"),
]


def measure(on: Line, setting: Setting, plan: Plan) -> dict[str, Result]:
    on.shape(setting.how, setting.percent)
    counters = [each.count_bytes() for each in on.contenders.values()]
    rounds = []
    for _ in range(plan.repeats):
        running = [each.start(setting.work, plan.seconds) for each in on.contenders.values()]
        rounds.append([[sample / 1000 for sample in numbers(process)] for process in running])
    results = [Result(list(runs), read()) for runs, read in zip(zip(*rounds, strict=True), counters, strict=True)]
    return dict(zip(on.contenders, results, strict=True))


def run(plan: Plan) -> None:
    def alone(setting: Setting) -> dict[str, Result]:
        with line([RUST, NEBULA, WIREGUARD, KERNEL], setting.round_trip_ms, setting.kind) as on:
            # Little more than 1 % of round trips meet a burst, so it takes more of them to settle a p99.
            return measure(on, setting, Plan(plan.seconds * (4 if setting.how == "burst" else 1), plan.repeats))

    with line(ALL, 40) as on, ThreadPoolExecutor(4) as pool:
        later = pool.map(alone, VARIED)
        results = {setting: measure(on, setting, plan) for setting in CURVE + PACED}
        varied = dict(zip(VARIED, later, strict=True))

    heading("Work", "Loss", "Through", "p50, ms", "p99, ms", "Max, ms", "Over 100 ms", "Wire bytes a round trip")
    for setting, by_name in results.items():
        for name, result in by_name.items():
            samples = result.samples
            stalls = f"{sum(sample > STALL_MS for sample in samples)} of {len(samples)}"
            times = round(percentile(samples, 0.5)), result.p99(), round(max(samples))
            row(setting.title, f"{setting.percent} %", name, *times, stalls, result.wire_bytes // len(samples))
    heading("Lockstep p99, ms", "Loss", *varied[VARIED[0]], "vlan's wire bytes")
    for setting, by_name in varied.items():
        cost = by_name[RUST].wire_bytes // len(by_name[RUST].samples)
        row(setting.title, f"{setting.percent} %", *(result.p99() for result in by_name.values()), cost)
    shown = [DLL, NEBULA, WIREGUARD, KERNEL, STOCK]
    plot({name: [percentile(results[setting][name].samples, 0.99) for setting in CURVE] for name in shown})


def plot(curves: dict[str, list[float]]) -> None:
    script = 'set terminal svg size 640,360 background "white"; set key left top; set logscale y 2; set grid\n'
    script += 'set xlabel "Loss each way, %"; set ylabel "Lockstep p99, ms"\n'
    script += "plot " + ", ".join(f'"-" with linespoints lw 2 title "{name}"' for name in curves) + "\n"
    for curve in curves.values():
        script += "".join(f"{x.percent} {y}\n" for x, y in zip(CURVE, curve, strict=True)) + "e\n"
    (OUT / "latency.svg").write_bytes(subprocess.check_output(["gnuplot"], input=script.encode()))
