"""The C library as it is installed, under AddressSanitizer."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from world import ROOT, SIGNAL

PREFIX = ROOT / "target/c"
CFLAGS = "-g -Wall -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
ENV = os.environ | {"PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{PREFIX}/lib"}


@pytest.mark.parametrize("kind", ["cone", "symmetric"])
def test_unicorn_guests_talk_to_a_program_under_wine(homes, programs, tmp_path, kind):
    example = ROOT / "bindings/c/example"
    make = ["make", "-f", example / "Makefile", f"VPATH={example}", f"CFLAGS={CFLAGS} -Wextra"]
    subprocess.run(make, cwd=tmp_path, env=ENV, check=True)
    world = homes(kind, kind)
    world.serve()
    (alice,) = world.players(1)
    invite = alice.host("--signal", SIGNAL)
    sink = alice.run(programs / "net32.exe", "sink", "8035")
    sink.expect("ready")
    alice.run(programs / "net32.exe", "mirror", "7").expect("ready")

    emulator = world.start(2, tmp_path / "emulator", tmp_path / "guest.exe", env=ENV)
    emulator.tell(invite)
    turns = re.search(r"Both guests finished, in (\d+) turns", emulator.succeeds())
    # They make about 200 calls. Spinning through their idle second would take a million turns.
    assert int(turns[1]) < 2000 and "Connected to the host" in emulator.output
    sink.expect("300000 bytes, then 0")


def test_the_static_library_hosts_and_refuses_misuse(homes, tmp_path):
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "--static", "vlan"], env=ENV, text=True)
    source, program = Path(__file__).parent / "programs/misuse.c", tmp_path / "misuse"
    static = flags.replace("-lvlan", "-l:libvlan.a").split()
    subprocess.run(["cc", *CFLAGS.split(), source, "-o", program, *static], check=True)
    subprocess.run(["c++", "-Wall", "-Werror", "-fsyntax-only", "-xc++", PREFIX / "include/vlan.h"], check=True)
    homes("cone").start(1, program).succeeds()
