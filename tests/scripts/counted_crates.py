#!/usr/bin/env python3
"""Run the unit tests of some published crates under the counter.

Each test becomes a workload, and must return, or panic if it is meant to. Arguments are
NAME@VERSION; with none, a fixed list is used. P2VLMC names the command to try.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from published_crates import add_dependency, check_each, fetch

TEST = re.compile(r"#\[test\]")
OPTION = re.compile(r"#\[(?:should_panic|ignore)\b[^\]]*\]")
PANICKING = re.compile(r"#\[should_panic\b[^\]]*\](?:\s*#\[[^\]]*\])*\s*fn (\$?\w+)")


def convert(folder: Path) -> set[str]:
    """Make each unit test a workload. Return the names of those that should panic."""
    panicking = set()
    for path in (folder / "src").rglob("*.rs"):
        text = path.read_text()
        panicking |= set(PANICKING.findall(text))
        path.write_text(TEST.sub("#[::p2vlmc::workload]", OPTION.sub("", text)))
    add_dependency(folder)
    return panicking


def check(crate: str, scratch: Path) -> bool:
    folder = fetch(crate, scratch)
    panicking = convert(folder)
    command = os.environ.get("P2VLMC", "cargo-p2vlmc")
    words = ["sample", "--lib", "--runs=1", "--only=instructions", "--json", "--quiet"]
    done = subprocess.run(
        [command, *words], cwd=folder, capture_output=True, text=True, check=False
    )
    if "there is no workload" in done.stderr:
        print(f"{crate}: it has no unit test")
        return True
    samples = [json.loads(line) for line in done.stdout.splitlines()]
    wrong = [
        f"  {sample['workload']}: {sample['failures']}"
        for sample in samples
        if not sample["outcomes"][
            "panicked" if sample["workload"].split("::")[-1] in panicking else "returned"
        ]
    ]
    instructions = sum(sample["instructions"] for sample in samples)
    print(f"{crate}: {len(samples) - len(wrong)} of {len(samples)} tests pass, in {instructions:,}")
    print(*wrong, done.stderr[-2000:] if done.returncode else "", sep="\n", end="", flush=True)
    return done.returncode == 0 and not wrong


if __name__ == "__main__":
    sys.exit(check_each(check))
