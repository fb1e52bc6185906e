"""The ways from a client's home to a server's. Each odd home serves the one after it."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import vpns
from world import PEER, ROOT, SERVER, SIGNAL, VLAN, Player, Process, World

OUT = ROOT / "target/bench"
NATIVE, WINDOWS, SMALL_BUFFERS = OUT / "work", OUT / "work.exe", OUT / "small-buffers.so"
THROUGH_C = OUT / "work-c"

DLL, RUST, C, STOCK, WINE = "vlan, DLL", "vlan, Rust", "vlan, C", "stock DataChannel", "Wine's Winsock"
KERNEL, NEBULA, WIREGUARD = "kernel TCP", "nebula", "wireguard-go"
ALL = [DLL, RUST, C, NEBULA, WIREGUARD, KERNEL, STOCK, WINE]

#: A server takes one client at a time, so each has a second, this far above, for work that runs alongside.
SECOND = 5


@dataclass
class Contender:
    client: Player
    #: The command for some work, its seconds, and how far above the usual port.
    command: Callable[[str, float, int], Sequence[object]]
    #: Picks out its packets at the client's router.
    packets: str
    #: What carries the traffic in the server's home, unless the kernel does.
    carrier: Process | None = None

    def start(self, work: str, seconds: float, second: bool = False) -> Process:
        return self.client.start(*self.command(work, seconds, SECOND * second))

    def count_bytes(self) -> Callable[[], int]:
        """Gives a function that says how many bytes have crossed the client's line since."""
        table, world, router = f"wire{len(self.client.world.processes)}", self.client.world, f"router{self.client.home}"
        chain = f"chain count {{ type filter hook forward priority -2; {self.packets} counter name seen; }}"
        world.start(router, "nft", f"table ip {table} {{ counter seen {{}}; {chain}; }}").succeeds()

        def read() -> int:
            listing = world.start(router, "nft", "-j", "list", "counter", "ip", table, "seen").succeeds()
            return int(json.loads(listing)["nftables"][1]["counter"]["bytes"])

        return read


@dataclass
class Line:
    world: World
    contenders: dict[str, Contender]

    def shape(self, action: str, amount: object, at_server: bool = False) -> None:
        for home in {each.client.home for each in self.contenders.values()}:
            self.world.homes(action, home - at_server, amount)


def build() -> None:
    OUT.mkdir(exist_ok=True)
    here, flags = Path(__file__).parent, ["-O2", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, here / "work.c", "-o", NATIVE], check=True)
    subprocess.run(["i686-w64-mingw32-gcc", *flags, here / "work.c", "-o", WINDOWS, "-lws2_32"], check=True)
    library = [f"-I{OUT}/include", f"{OUT}/lib/libvlan.a", "-lm", "-DTHROUGH_C", "-Wno-unused-parameter"]
    subprocess.run(["cc", *flags, here / "work.c", *library, "-o", THROUGH_C], check=True)
    subprocess.run(["cc", *flags, "-shared", "-fPIC", here / "small-buffers.c", "-o", SMALL_BUFFERS], check=True)


@contextmanager
def homes(count: int, round_trip_ms: int, kind: str = "cone") -> Iterator[World]:
    delay = {"DELAY_MS": str(round_trip_ms / 4)} if round_trip_ms else {}
    with tempfile.TemporaryDirectory() as folder, closing(World(Path(folder), [kind] * count, **delay)) as world:
        world.server = world.start("public", VLAN, "serve", "--listen", f"{SERVER}:8080")
        world.server.expect("Serving")
        yield world


@contextmanager
def line(names: list[str], round_trip_ms: int, kind: str = "cone", small_buffers: bool = False) -> Iterator[Line]:
    """Only one line at a time may have the contenders that use Wine."""
    preload = ["env", f"LD_PRELOAD={SMALL_BUFFERS}"] if small_buffers else []
    with homes(8 if C in names else 4 if RUST in names else 2, round_trip_ms, kind) as world:
        forward = "add chain ip home in { type nat hook prerouting priority -100; iifname wan %s dnat to 192.168.1.2; }"
        for ports in ["tcp dport 9000-9009", "udp dport { 9000-9009, 4242, 51820 }"]:
            world.start("router1", "nft", forward % ports).succeeds()
        to_port, direct = "meta l4proto {} ct original proto-dst {}".format, vpns.PUBLIC[1]
        makers: dict[str, Callable[[], Contender]] = {
            DLL: lambda: through_dll(world, preload),
            RUST: lambda: through_rust(world, preload),
            C: lambda: through_c(world),
            STOCK: lambda: through_stock(world),
            KERNEL: lambda: plain(world, [NATIVE], direct, 9001, to_port("tcp", 9001)),
            NEBULA: lambda: plain(world, [NATIVE], "10.1.0.1", 9002, to_port("udp", 4242), vpns.nebula(world)),
            WIREGUARD: lambda: plain(world, [NATIVE], "10.2.0.1", 9003, to_port("udp", 51820), vpns.wireguard(world)),
            WINE: lambda: plain(world, ["wine", WINDOWS], direct, 9004, to_port("tcp", 9004)),
        }
        yield Line(world, {name: makers[name]() for name in names})


def plain(
    world: World, program: list[object], address: str, port: int, packets: str, carrier: Process | None = None
) -> Contender:
    """`work.c` at both ends."""
    server, client = world.players(2)
    for how in [("serve", port), ("serve", port + SECOND), ("serve-udp", port)]:
        server.start(*program, *how).expect("ready")
    made = Contender(client, lambda work, time, above: [*program, work, address, port + above, time], packets, carrier)
    made.start("lockstep", 0.1).succeeds()
    return made


def through_dll(world: World, preload: list[str]) -> Contender:
    server, client = world.players(2)
    member = server.start(*preload, VLAN, "host", "--signal", SIGNAL)
    client.start(*preload, VLAN, "join", member.expect(r"(http\S+)\n")[1]).expect("Connected to the host")
    others = "udp dport != { 4242, 51820 } udp sport != { 4242, 51820 }"
    return plain(world, [VLAN, "run", WINDOWS], "10.77.0.1", 9000, others, member)


def through_rust(world: World, preload: list[str]) -> Contender:
    server = world.start(3, *preload, PEER, "host", SIGNAL)
    join = [*preload, PEER, "join", server.expect(r"(http\S+)\n")[1], "10.77.0.1"]
    client = Player(world, 4, "Rust")
    return Contender(client, lambda work, time, _: [*join, work, "--seconds", time], "meta l4proto udp", server)


def through_c(world: World) -> Contender:
    """Only the client. The server is the Rust one."""
    server = world.start(7, PEER, "host", SIGNAL)
    program = ["env", "INVITE=" + server.expect(r"(http\S+)\n")[1], THROUGH_C]
    client = Player(world, 8, "C")
    return Contender(
        client, lambda work, time, _: [*program, work, "10.77.0.1", 9000, time], "meta l4proto udp", server
    )


def through_stock(world: World) -> Contender:
    where = [world.folder, f"stun:{SERVER}:8080"]
    server = world.start(5, PEER, "stock-serve", *where)
    dial, client = [PEER, "stock", *where], Player(world, 6, "Stock")
    return Contender(client, lambda work, time, _: [*dial, work, "--seconds", time], "meta l4proto udp", server)
