"""Third-party servers, on the public machine."""

import subprocess
import sys
from pathlib import Path

from world import SERVER

TURN_SECRET = "a secret for tests"


def coturn(world):
    options = "-n --no-cli --no-tls --no-dtls --realm=test --use-auth-secret --log-file=stdout --verbose"
    paths = ["--userdb=turn.db", "--pidfile=turn.pid"]
    addresses = [f"--listening-ip={SERVER}", f"--relay-ip={SERVER}"]
    # As on any public coturn. Without it, coturn ends a session that sends to an address with no route.
    addresses.append("--denied-peer-ip=192.168.0.0-192.168.255.255")
    return world.service(
        3478, "turnserver", *options.split(), *paths, *addresses, f"--static-auth-secret={TURN_SECRET}"
    )


def nostr_relay(world, port, script=None):
    validators = ", ".join(f"nostr_relay.validators.{name}" for name in ["is_not_too_large", "is_signed", "is_recent"])
    config = world.folder / f"nostr{port}.yaml"
    config.write_text(
        f"storage: {{sqlalchemy.url: 'sqlite+aiosqlite:///nostr{port}.sqlite3', validators: [{validators}]}}\n"
        f"gunicorn: {{bind: '{SERVER}:{port}', workers: 1}}\n"
    )
    program = Path(__file__).with_name(script) if script else Path(sys.executable).with_name("nostr-relay")
    return world.service(port, sys.executable, program, "-c", config, "serve", start_new_session=True)


def redis(world):
    world.service(6379, "redis-server", "--bind", "127.0.0.1", "--save", "")
    return "redis://127.0.0.1"


def haproxy(world, *ports):
    servers = "".join(f"  server s{port} {SERVER}:{port} check inter 500\n" for port in ports)
    (world.folder / "haproxy.cfg").write_text(
        "defaults\n  mode http\n  timeout connect 1s\n  timeout client 60s\n  timeout server 60s\n"
        f"listen vlan\n  bind {SERVER}:8080\n  option httpchk GET /health\n{servers}"
    )
    world.service(8080, "haproxy", "-db", "-f", "haproxy.cfg")


def berrry(world, port, site="."):
    """Our stand-in for Berrry, not the real service. `site` holds the app's own files."""
    return world.service(port, sys.executable, "-u", Path(__file__).with_name("berrry.py"), SERVER, port, site)


def certificate(world):
    """Returns the options for `vlan serve`, and the variables that make a player trust it."""
    cert, key = world.folder / "cert.pem", world.folder / "key.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=test", "-days", "2"]
    request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    extensions = ["-addext", f"subjectAltName=IP:{SERVER}", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*request, *extensions, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return ["--tls-cert", cert, "--tls-key", key], {"SSL_CERT_FILE": str(cert)}


def upnp_router(world, home):
    chains = "chain miniupnpd {}; chain prerouting_miniupnpd {}; chain postrouting_miniupnpd {};"
    hook = "chain prerouting { type nat hook prerouting priority -100; jump prerouting_miniupnpd; };"
    world.start(f"router{home}", "nft", f"table inet filter {{ {chains} {hook} }}").succeeds()
    config = world.folder / "miniupnpd.conf"
    config.write_text(
        "ext_ifname=wan\nlistening_ip=lan\nenable_upnp=yes\nsecure_mode=yes\n"
        "upnp_table_name=filter\nupnp_nat_table_name=filter\nuuid=00000000-0000-4000-8000-000000000001\n"
    )
    router = world.start(f"router{home}", "miniupnpd", "-d", "-f", config, "-P", world.folder / "upnp.pid")
    router.expect("HTTP listening")
    return router
