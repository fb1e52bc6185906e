"""Tunnels between homes 1 and 2, with their default settings. Each gives its process in home 1."""

import json
import subprocess
from pathlib import Path

from world import Process, World, eventually

PUBLIC = {1: "203.0.113.11", 2: "203.0.113.12"}


def nebula(world: World) -> Process:
    subprocess.run(["nebula-cert", "ca", "-name", "bench"], cwd=world.folder, check=True)
    ends = []
    for home in PUBLIC:
        sign = ["nebula-cert", "sign", "-name", f"home{home}", "-ip", f"10.1.0.{home}/24"]
        subprocess.run(sign, cwd=world.folder, check=True)
        config = {
            "pki": {"ca": "ca.crt", "cert": f"home{home}.crt", "key": f"home{home}.key"},
            "static_host_map": {"10.1.0.1": [f"{PUBLIC[1]}:4242"]} if home == 2 else {},
            "listen": {"host": "0.0.0.0", "port": 4242},
            "firewall": {way: [{"port": "any", "proto": "any", "host": "any"}] for way in ["inbound", "outbound"]},
        }
        (world.folder / f"home{home}.yml").write_text(json.dumps(config))
        ends.append(world.start(home, "nebula", "-config", f"home{home}.yml", cwd=world.folder))
        ends[-1].expect("interface is active")
    return ends[0]


def wireguard(world: World) -> Process:
    private, ends = {home: subprocess.check_output(["wg", "genkey"]) for home in PUBLIC}, []
    for home, other in [(1, 2), (2, 1)]:
        device, key = f"w{home}{world.prefix.removeprefix('vlan')}", world.folder / f"wireguard{home}.key"
        key.write_bytes(private[home])
        control = Path(f"/var/run/wireguard/{device}.sock")
        control.unlink(missing_ok=True)
        variables = {"PATH": "/usr/bin:/usr/sbin:/bin:/sbin", "WG_PROCESS_FOREGROUND": "1"}
        ends.append(world.start(home, "wireguard-go", "-f", device, env=variables))
        eventually(control.exists, "wireguard-go to start")
        peer = subprocess.check_output(["wg", "pubkey"], input=private[other]).decode().strip()
        settings = ["listen-port", 51820, "private-key", key, "peer", peer, "allowed-ips", f"10.2.0.{other}/32"]
        world.start(home, "wg", "set", device, *settings, "endpoint", f"{PUBLIC[other]}:51820").succeeds()
        world.start(home, "ip", "addr", "add", f"10.2.0.{home}/24", "dev", device).succeeds()
        world.start(home, "ip", "link", "set", device, "up").succeeds()
    return ends[0]
