"""Real vlan programs in homes that have no route out."""

import itertools
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from prefixes import PREFIXES, QUIET_WINE, WINE

ROOT = Path(__file__).resolve().parents[2]
RIG = ROOT / "scripts/rig"
VLAN = ROOT / "target/release/vlan"
PEER = ROOT / "target/release/bench-peer"
SERVER = "203.0.113.1"
SIGNAL = f"http://{SERVER}:8080"
WORLDS = itertools.count()


def eventually(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return result


class Process:
    """A background program whose output goes to a file."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as file:
            streams = {"stdin": subprocess.PIPE, "stdout": file, "stderr": subprocess.STDOUT}
            self.popen = subprocess.Popen([str(word) for word in command], **streams | options)

    @property
    def output(self):
        return self.log.read_text(errors="replace").replace("\r", "")

    @property
    def events(self):
        return [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith('{"timestamp"')]

    def expect(self, pattern, seconds=60):
        def found():
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"it ended without {pattern!r}:\n{self.output[-3000:]}"
            return match

        return eventually(found, lambda: f"{pattern!r} in:\n{self.output[-3000:]}", seconds)

    def mib(self, measure):
        """`VmRSS`, or its peak `VmHWM`."""
        return int(Path(f"/proc/{self.popen.pid}/status").read_text().split(f"{measure}:")[1].split()[0]) // 1024

    def tell(self, line="go"):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def wait(self, seconds=90):
        eventually(lambda: self.popen.poll() is not None, lambda: f"the end of:\n{self.output[-3000:]}", seconds)
        return self.popen.returncode

    def succeeds(self, seconds=90):
        assert self.wait(seconds) == 0, self.output[-6000:]
        return self.output


class Player:
    def __init__(self, world, home, name):
        self.world, self.home, self.name = world, home, name
        self.folder = world.folder / f"{name}'s hôme"
        self.member = None

    def start(self, *command, **options):
        variables = QUIET_WINE | {"VLAN_HOME": str(self.folder), "WINEPREFIX": PREFIXES.get(self.home, "")}
        return self.world.start(self.home, *command, env=os.environ | variables | options.pop("env", {}), **options)

    def vlan(self, *args, **options):
        return self.start(VLAN, *args, **options)

    def run(self, *command, **options):
        return self.vlan("run", *command, **options)

    def host(self, *args, **options):
        self.member = self.vlan("host", "--name", self.name, "--log=trace", *args, **options)
        eventually((self.folder / "member.json").exists, lambda: self.member.output)
        return self.status()["invite"]

    def knock(self, invite, *args, **options):
        return self.vlan("join", invite, "--name", self.name, "--log=trace", *args, **options)

    def join(self, invite, *args, **options):
        self.member = self.knock(invite, *args, **options)
        self.member.expect("Connected to the host")

    def join_open(self, *args, server=SIGNAL, **options):
        self.member = self.knock("--open", "--signal", server, *args, **options)
        return self.member.expect(r"You are .*, at ([\d.]+)\.\n")[1]

    def nearby(self):
        return sorted(other["name"] for other in self.status()["nearby"])

    def fails(self, *args, **options):
        command = self.vlan(*args, **options)
        assert command.wait() == 1, command.output
        return command.output

    def status(self):
        return json.loads(self.vlan("status", "--json").succeeds())

    def routes(self):
        return {member["name"]: member["route"] for member in self.status()["members"]}

    def runner(self):
        """A command prefix for the play scripts, which split it at spaces."""
        link = self.world.folder / self.name
        link.exists() or link.symlink_to(self.folder)
        return f"ip netns exec {self.world.prefix}-{self.home} env VLAN_HOME={link} {VLAN} run"


class World:
    def __init__(self, folder, kinds, **settings):
        self.folder, self.prefix, self.processes = folder, f"vlan{os.getpid()}n{next(WORLDS)}", []
        subprocess.run([RIG / "homes", "up", self.prefix, *kinds], check=True, env=os.environ | settings)

    def close(self):
        self.homes("down")
        for process in self.processes:
            process.popen.kill()
            process.popen.wait()

    def homes(self, action, *args):
        subprocess.run([RIG / "homes", action, self.prefix, *map(str, args)], check=True)

    def start(self, place, *command, **options):
        log = self.folder / f"{len(self.processes):03}-{place}.log"
        process = Process(["ip", "netns", "exec", f"{self.prefix}-{place}", *command], log, **options)
        self.processes.append(process)
        return process

    def serve(self, *args, listen=f"{SERVER}:8080"):
        self.server = self.start("public", VLAN, "serve", "--listen", listen, "--log=trace", *args)
        self.server.expect("Serving")
        return self.server

    def service(self, port, *command, **options):
        """Starts another server on the public machine, and waits until it listens."""
        process = self.start("public", *command, cwd=self.folder, **options)
        listening = ["ip", "netns", "exec", f"{self.prefix}-public", "ss", "-Hltn", f"sport = {port}"]
        eventually(lambda: subprocess.run(listening, capture_output=True, check=True).stdout, lambda: process.output)
        return process

    def players(self, size):
        return [Player(self, home + 1, name) for home, name in enumerate(["Alice", "Bob", "Carol"][:size])]

    def party(self, size, *host_args):
        """A server, and a room with one player in each of the first `size` homes."""
        self.serve()
        players = self.players(size)
        self.invite = players[0].host("--signal", SIGNAL, *host_args)
        for friend in players[1:]:
            friend.join(self.invite)
        eventually(lambda: all(len(player.routes()) == size for player in players), "everyone to be listed")
        return players

    def capture(self, place, *expression):
        """Starts tcpdump, and returns a function that stops it and gives the file."""
        file = self.folder / f"{len(self.processes):03}.pcap"
        options = ["-i", "any", "-n", "-U", "--immediate-mode", "-Z", "root", "-w", file]
        # Each packet takes a slot of the largest size, and by default a busy machine runs out of them.
        options += ["--snapshot-length=66000", "--buffer-size=131072"]
        tcpdump = self.start(place, "tcpdump", *options, *expression)
        tcpdump.expect("listening on")

        def stop():
            time.sleep(0.3)
            tcpdump.popen.send_signal(signal.SIGINT)
            tcpdump.succeeds()
            return file

        return stop

    def play(self, script, **variables):
        out = ROOT / "target/e2e" / self.folder.name
        environment = os.environ | {"WINEPREFIX": str(WINE)} | variables
        return self.start("public", RIG / script, out, env=environment).succeeds(400)


def faked_clock(how):
    """Variables for libfaketime. Its own command fails if a killed process of the same number has left a semaphore."""
    return {"LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so*"))), "FAKETIME": how}


def packets(pcap, *expression):
    return subprocess.run(["tcpdump", "-nr", pcap, *expression], capture_output=True, check=True).stdout.splitlines()


def third_party(name):
    return Path(subprocess.run([RIG / "build-programs", name], stdout=subprocess.PIPE, check=True).stdout.decode()[:-1])
