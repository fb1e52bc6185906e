"""Two Chromium pages: through vlan, and over the browser's own reliable channel."""

from contextlib import closing

from playwright.sync_api import sync_playwright

import tabs
from contenders import homes
from report import Plan, heading, percentile, row, spread
from world import SERVER, SIGNAL

NAMES = ["vlan, browser", "its reliable channel"]


def connect(server: tabs.Tab, client: tabs.Tab) -> None:
    client.join("Client", server.host("Server", SIGNAL))
    stock = f"stock = new work.Stock('stun:{SERVER}:8080');"
    offer = server.run(stock + "await serveEchoes(member); stock.echo(); return stock.describe()")
    answer = client.run(stock + "return stock.describe(offer)", offer=offer)
    server.run("await stock.connection.setRemoteDescription(answer)", answer=answer)
    client.run("await stock.opened; peers = [await member.connect('10.77.0.1:7'), stock]")


def run(plan: Plan) -> None:
    for round_trip_ms in [40, 0]:
        with homes(2, round_trip_ms) as world, sync_playwright() as playwright:
            tabs.serve(world, tabs.install(world.folder / "site").parents[1])
            with closing(tabs.Tab(playwright, world, 1)) as server, closing(tabs.Tab(playwright, world, 2)) as client:
                connect(server, client)
                if not round_trip_ms:
                    clean(client, plan)
                    continue
                heading("Lockstep between pages", "Loss", "p50, ms", "p99, ms", "Max, ms")
                for percent in [0, 2, 5]:
                    world.homes("loss", 2, percent)
                    lossy(client, plan, percent)


def lossy(client: tabs.Tab, plan: Plan, percent: int) -> None:
    code = f"return Promise.all(peers.map((peer) => work.lockstep(peer, {plan.seconds})))"
    rounds = [client.run(code, plan.seconds + 120) for _ in range(plan.repeats)]
    for name, microseconds in zip(NAMES, zip(*rounds, strict=True), strict=True):
        runs = [[sample / 1000 for sample in run] for run in microseconds]
        samples = [sample for run in runs for sample in run]
        p99 = spread([percentile(run, 0.99) for run in runs], 0, percentile(samples, 0.99))
        row(name, f"{percent} %", round(percentile(samples, 0.5)), p99, round(max(samples)))


def clean(client: tabs.Tab, plan: Plan) -> None:
    def median(code: str, digits: int) -> str:
        return spread([percentile(client.run(f"return work.{code}"), 0.5) for _ in range(plan.repeats)], digits)

    heading("Between pages, no delay", "Round trip, µs", "Echoed bulk, MB/s", "`select` and `recv`, µs")
    for at, name in enumerate(NAMES):
        calls = "" if at else median("poll(member, '10.77.0.1', 2)", 2)
        row(name, median(f"lockstep(peers[{at}], 2)", 0), median(f"bulk(peers[{at}], 3)", 1), calls)
