"""Runs the benchmark, and prints its tables in Markdown."""

import argparse

import loss
import pages
import prefixes
import rooms
import speed
from contenders import build
from report import Plan

PARTS = {
    "loss": loss.run,
    "clean": speed.clean,
    "bulk": speed.bulk,
    "narrow": speed.narrow,
    "rooms": rooms.rooms,
    "parts": rooms.parts,
    "pages": pages.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--seconds", type=float, default=15, help="of each repeat under loss")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    build()
    prefixes.boot_template()
    prefixes.make_fresh()
    for part in args.parts:
        PARTS[part](Plan(args.seconds, args.repeats))


main()
