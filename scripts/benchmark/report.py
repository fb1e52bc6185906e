"""Samples, and the tables made of them."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from world import Process


@dataclass
class Plan:
    seconds: float
    repeats: int


def numbers(process: Process) -> list[float]:
    return [float(text) for text in re.findall(r"^[\d.]+$", process.succeeds(600), re.MULTILINE)]


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[int(len(samples) * share)]


def spread(repeats: Sequence[float], digits: int, middle: float | None = None) -> str:
    middle = statistics.median(repeats) if middle is None else middle
    return f"{middle:.{digits}f} ({min(repeats):.{digits}f}–{max(repeats):.{digits}f})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}").glob("task/*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def machine_cpu_seconds() -> float:
    user, nice, system, _idle, _waiting, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / 100
