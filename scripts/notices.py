#!/usr/bin/env python3
"""Prints the licences of the crates that go into some packages: notices.py TARGET:PACKAGE..."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LICENCE_FILES = ("LICEN", "COPYING", "COPYRIGHT", "NOTICE")


def cargo(*args: str) -> str:
    return subprocess.check_output(["cargo", *args, "--locked"], text=True)


def main() -> None:
    used = set()
    for target, package in (word.split(":") for word in sys.argv[1:]):
        tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", "--target", target, "--package", package)
        used |= {tuple(line.split()[:2]) for line in tree.splitlines()}
    owners = defaultdict(list)
    print("vlan contains these crates, unchanged. The source of each is at https://crates.io/crates/NAME.\n")
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in used:
            print(f"{crate['name']} {crate['version']}: {crate['license']}")
            for file in sorted(Path(crate["manifest_path"]).parent.iterdir()):
                if file.is_file() and file.name.upper().startswith(LICENCE_FILES):
                    owners[file.read_text(errors="replace").strip()].append(crate["name"])
    for text, names in owners.items():
        print(f"\n{'=' * 80}\nFrom {', '.join(names)}:\n\n{text}")


main()
