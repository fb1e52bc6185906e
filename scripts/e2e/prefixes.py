"""Wine prefixes. One belongs to one namespace at a time, so each worker has one for each home."""

import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "vlan-rig"
TEMPLATE = CACHE / "wine-template"
QUIET_WINE = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=;wsock32=n,b"}

# The play scripts add these endings to WINE.
WINE = CACHE / f"wine-{os.environ.get('PYTEST_XDIST_WORKER', 'main')}"
PREFIXES = {1: f"{WINE}-server", 2: f"{WINE}-client1", 3: f"{WINE}-client2"}


def boot_template():
    if not (TEMPLATE / "ready").exists():
        boot = ["unshare", "--net", "sh", "-c", "wineboot --init && wineserver --wait"]
        subprocess.run(boot, check=True, env=os.environ | QUIET_WINE | {"WINEPREFIX": str(TEMPLATE)})
        (TEMPLATE / "ready").touch()


def make_fresh():
    """Links the gigabyte that never changes, and copies the registry."""
    for prefix in PREFIXES.values():
        shutil.rmtree(prefix, ignore_errors=True)
        subprocess.run(["cp", "--archive", "--link", TEMPLATE, prefix], check=True)
        subprocess.run(["cp", "--remove-destination", *TEMPLATE.glob("*.reg"), prefix], check=True)
