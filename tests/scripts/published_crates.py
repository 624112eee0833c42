#!/usr/bin/env python3
"""Mark every function of some published crates, and run their own tests.

Each crate must give the same results unmarked, with recording off and with recording on, and draw
no new warning from rustc. Arguments are NAME@VERSION; with none, a fixed list is used.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

CRATES = [
    "arrayvec@0.7.9",
    "fixedbitset@0.4.2",
    "futures-lite@2.7.0",
    "httparse@1.10.1",
    "indexmap@2.15.0",
    "itertools@0.14.0",
    "json@0.12.4",
    "miniz_oxide@0.8.9",
    "regex-syntax@0.8.12",
    "rustc-demangle@0.1.28",
    "semver@1.0.28",
    "strsim@0.11.1",
]
RUNTIME = Path(__file__).resolve().parents[2] / "runtime"
MARK = "#[::p2vlmc::trace_locations] "
FUNCTION = re.compile(
    r'^([ \t]*)((?:pub(?:\([^)]*\))? |\$vis |const |async |unsafe |extern "C" )*fn \$?\w+)',
    re.MULTILINE,
)
IMPL = re.compile(r"^([ \t]*)((?:unsafe )?impl[< ].*\{)$", re.MULTILINE)


def cargo(folder: Path, *words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        ["cargo", *words], cwd=folder, capture_output=True, text=True, check=False
    )


def fetch(crate: str, scratch: Path) -> Path:
    """Copy a crate's published source into the scratch folder."""
    name, version = crate.split("@")
    user = scratch / f"uses-{name}"
    cargo(scratch, "new", "--vcs=none", user.name).check_returncode()
    cargo(user, "add", f"{name}@={version}").check_returncode()
    packages = json.loads(cargo(user, "metadata", "--format-version=1").stdout)["packages"]
    [manifest] = [
        p["manifest_path"] for p in packages if (p["name"], p["version"]) == (name, version)
    ]
    copy = scratch / name
    shutil.copytree(Path(manifest).parent, copy)
    (copy / "Cargo.lock").unlink(missing_ok=True)
    return copy


def mark(folder: Path) -> int:
    """Mark each function and impl block, keeping line numbers. Return the number of functions."""
    functions = 0
    for path in (folder / "src").rglob("*.rs"):
        text, count = FUNCTION.subn(rf"\1{MARK}\2", path.read_text())
        path.write_text(IMPL.sub(rf"\1{MARK}\2", text))
        functions += count
    add_dependency(folder)
    return functions


def add_dependency(folder: Path) -> None:
    manifest, library = folder / "Cargo.toml", folder / "src/lib.rs"
    if not re.search(r'^edition = "20(?!15)', manifest.read_text(), re.MULTILINE):
        library.write_text(library.read_text() + "\nextern crate p2vlmc;\n")
    manifest.write_text(f"{manifest.read_text()}\n[dependencies.p2vlmc]\npath = '{RUNTIME}'\n")


def lints(output: str) -> set[str]:
    """Return each lint that fired in cargo's messages, and where. Print the errors."""
    found = set()
    for line in output.splitlines():
        if line.startswith('{"reason":"compiler-message"'):
            message = json.loads(line)["message"]
            if message["level"] == "error":
                print(message["rendered"], file=sys.stderr)
            if message["code"] and message["spans"]:
                lint, span = message["code"]["code"], message["spans"][0]
                found.add(f"{lint} at {span['file_name']}:{span['line_start']}")
    return found


def test(folder: Path, *options: str) -> tuple[Counter[str], set[str]]:
    """Return the lines that give each test's result, and the lints that fired."""
    words = ["test", "--tests", "--no-fail-fast", "--message-format=json"]
    tested = cargo(folder, *words, *options)
    results = Counter(re.findall(r"^test .* \.\.\. \w+", tested.stdout, re.MULTILINE))
    if not results:
        print(tested.stderr[-2000:], file=sys.stderr)
    return results, lints(tested.stdout)


def check(crate: str, scratch: Path) -> bool:
    folder = fetch(crate, scratch)
    unmarked, old_warnings = test(folder)
    functions = mark(folder)
    passed = sum(count for line, count in unmarked.items() if line.endswith("ok"))
    problems = [] if passed else ["no test passes unmarked"]
    for mode, options in [("off", []), ("on", ["--features=p2vlmc/trace"])]:
        results, warnings = test(folder, *options)
        if results != unmarked:
            problems.append(f"recording {mode}: {(unmarked - results).total()} results differ")
        problems += [f"recording {mode}: {warning}" for warning in sorted(warnings - old_warnings)]
    print(f"{crate}: {functions} functions, {passed} of {unmarked.total()} tests pass unmarked")
    print(
        "\n".join(f"  {line}" for line in problems or ["the same when marked"]),
        flush=True,
    )
    return not problems


def check_each(check: Callable[[str, Path], bool]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("CARGO_TARGET_DIR", f"{scratch}/target")
        verdicts = [check(crate, Path(scratch)) for crate in sys.argv[1:] or CRATES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(check_each(check))
