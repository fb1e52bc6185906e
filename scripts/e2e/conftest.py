import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import prefixes
from browser import Desk
from world import Player, World, third_party

SOURCES = Path(__file__).parent / "programs"


def pytest_sessionstart(session):
    """Builds the games while there is a network, and a Wine prefix where there is none."""
    if not hasattr(session.config, "workerinput"):
        for name in ["liquid-war", "doom", "winsock-tests", "putty"]:
            third_party(name)
        prefixes.boot_template()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A game or a crowd takes both cores, and displays in different namespaces would share their numbers."""
    for item in items:
        if re.search("liquid_war|doom|conformance|crowd", item.name):
            item.add_marker(pytest.mark.xdist_group("games"))


@pytest.fixture(scope="session", autouse=True)
def _prefixes():
    prefixes.make_fresh()


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    """Our own Win32 test programs, such as `programs / "net32.exe"`."""
    out = tmp_path_factory.mktemp("programs")
    for bits, compiler in [(32, "i686-w64-mingw32-gcc"), (64, "x86_64-w64-mingw32-gcc")]:

        def build(source, target, *flags, compiler=compiler):
            warnings = ["-O1", "-Wall", "-Wextra", "-Werror", "-Wno-cast-function-type"]
            subprocess.run([compiler, *warnings, SOURCES / source, "-o", out / target, *flags], check=True)

        build("net.c", f"net{bits}.exe", "-lws2_32")
        build("names.c", f"names{bits}.exe", "-lws2_32", "-liphlpapi", "-lmswsock")
        build("waits.c", f"waits{bits}.exe", "-lws2_32", "-lmswsock")
        build("early.c", f"early{bits}.dll", "-shared", "-lws2_32")
        build("ways.c", f"ways{bits}.exe", "-lwsock32", out / f"early{bits}.dll")
        build("old.c", f"old{bits}.exe", "-lwsock32")
        build("inspect.c", f"inspect{bits}.exe", "-lntdll")
        build("bcryptprimitives.c", "bcryptprimitives.dll", "-shared")
    return out


@pytest.fixture
def homes(tmp_path):
    """Call it with the kinds of home, as `scripts/rig/homes` names them."""
    worlds = []

    def up(*kinds, **settings):
        worlds.append(World(tmp_path, kinds, **settings))
        return worlds[-1]

    yield up
    for world in worlds:
        world.close()


@pytest.fixture
def desks(homes):
    opened = []
    with sync_playwright() as playwright:

        def open_desk(player, env=None):
            opened.append(Desk(playwright, player, env))
            return opened[-1]

        yield open_desk
        for desk in opened:
            desk.close()


@pytest.fixture
def alone(homes):
    """A host with no friends and no server."""
    player = Player(homes("cone"), 1, "Alice")
    player.host()
    return player
