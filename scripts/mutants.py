#!/usr/bin/env python3
"""Mutates selection, allocation and encoding, with a short campaign as the only test.

cargo-mutants makes the mutants (`cargo install cargo-mutants`). A rebuild for each would take over
an hour, so all go into one build: each mutated function starts with a copy of its mutated body,
which runs when SIDEXIT_MUTANT holds that mutant's number.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TREE = ROOT / "target/mutants"
PROGRAM = ROOT / "target/release/sidexit-mutants"
FILES = ["alloc/*.rs", "emit/*.rs", "x64/lower/*.rs", "x64/emit/*.rs", "a64/*/*.rs"]
FILES += [f"select/{name}.rs" for name in ("address", "blocks", "builder", "call", "divide", "guards", "memory", "ops")]
FILES += [f"x64/{name}.rs" for name in ("abi", "encode", "flags", "jump", "stubs")]
FILES += [f"a64/{name}.rs" for name in ("abi", "branches", "immediate", "jump", "stubs")]
SWITCH = """
fn mutant(number: usize) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("SIDEXIT_MUTANT").ok()?.parse().ok());
    *CHOSEN == Some(number)
}
"""


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    body_start: int  # The offset just past the function's opening brace.
    body: str


def offset(source: str, position: dict[str, int]) -> int:
    lines = source.splitlines(keepends=True)
    return sum(map(len, lines[: position["line"] - 1])) + position["column"] - 1


def list_mutants(every: int, first: int) -> list[Mutant]:
    files = [f"--file=backend/src/{pattern}" for pattern in FILES]
    command = ["cargo", "mutants", "--list", "--json", "--exclude=backend/src/alloc/verify/**", *files]
    mutants: list[Mutant] = []
    for number, found in list(enumerate(json.loads(subprocess.check_output(command, cwd=ROOT))))[first::every]:
        # A function that returns `impl Trait` cannot have two bodies.
        if found["function"] is None or "impl" in found["function"]["return_type"]:
            continue
        source = (ROOT / found["file"]).read_text()
        opens, closes = (offset(source, found["function"]["span"][end]) for end in ("start", "end"))
        start, end = (offset(source, found["span"][end]) for end in ("start", "end"))
        body_start = source.index("{\n", source.index("fn ", opens)) + 1
        body = source[body_start:start] + found["replacement"] + source[end : closes - 1]
        mutants.append(Mutant(number, found["name"], found["file"], body_start, body))
    return mutants


def weave(mutants: list[Mutant]) -> dict[tuple[str, int], Mutant]:
    """Writes the mutants into the copy of the tree, and tells whose each added line is."""
    owners: dict[tuple[str, int], Mutant] = {}
    shutil.copytree(ROOT / "backend/src", TREE / "backend/src", dirs_exist_ok=True, copy_function=shutil.copy)
    for file in {mutant.file for mutant in mutants}:
        source, woven, copied = (ROOT / file).read_text(), "", 0
        for mutant in sorted((m for m in mutants if m.file == file), key=lambda m: m.body_start):
            woven, copied = woven + source[copied : mutant.body_start] + "\n", mutant.body_start
            added = f"if crate::mutant({mutant.number}) {{ return {{{mutant.body}}}; }}\n"
            first_line = woven.count("\n") + 1
            owners.update({(file, first_line + line): mutant for line in range(added.count("\n"))})
            woven += added
        (TREE / file).write_text(woven + source[copied:])
    library = TREE / "backend/src/lib.rs"
    library.write_text("#![allow(warnings)]\n" + library.read_text() + SWITCH)
    return owners


def cargo(*args: str) -> subprocess.CompletedProcess[str]:
    command = ["cargo", *args, "--release", "--target-dir", str(ROOT / "target")]
    return subprocess.run(command, cwd=TREE, stdout=subprocess.PIPE, text=True, check=False)


def build(mutants: list[Mutant]) -> list[Mutant]:
    """Builds the program, and gives the mutants that compile."""
    shutil.rmtree(TREE, ignore_errors=True)
    for file in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (TREE / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, TREE / file)
    # Under another version and name it can share the target folder, and so Unicorn's build.
    manifest = TREE / "Cargo.toml"
    version = tomllib.loads(manifest.read_text())["workspace"]["package"]["version"]
    manifest.write_text(manifest.read_text().replace(f'version = "{version}"', 'version = "0.0.0"'))
    (TREE / "oracle/src/bin").mkdir()
    (TREE / "oracle/src/main.rs").rename(TREE / f"oracle/src/bin/{PROGRAM.name}.rs")
    while True:
        owners = weave(mutants)
        checked = cargo("check", "--quiet", "--package=sidexit-backend", "--message-format=json")
        if checked.returncode == 0:
            break
        messages = (json.loads(line).get("message", {}) for line in checked.stdout.splitlines())
        spans = (span for message in messages if message.get("level") == "error" for span in message["spans"])
        broken = {owners.get((span["file_name"], span["line_start"])) for span in spans} - {None}
        if not broken:
            raise SystemExit(f"error: the back end in {TREE} does not build, and no mutant is the cause")
        mutants = [mutant for mutant in mutants if mutant not in broken]
    cargo("build", f"--bin={PROGRAM.name}").check_returncode()
    return mutants


def fate_on(target: str, mutant: Mutant | None, cases: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [PROGRAM, "fuzz", "--seed=1", f"--cases={cases}", "--jobs=1", "--first", f"--out={folder}"]
        command.append(f"--target={target}")
        environment = os.environ | {"SIDEXIT_MUTANT": str(mutant.number) if mutant else ""}
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as campaign:
            # There is no need to wait for the finding to be minimized.
            while campaign.poll() is None and not any(Path(folder).glob("findings/*.trace")):
                time.sleep(0.02)
            campaign.kill()
        if any(Path(folder).glob("findings/*.trace")):
            return "caught"
        return "survived" if campaign.returncode == 0 else "stopped the campaign"


def fate(mutant: Mutant | None, cases: int) -> str:
    """Code that the targets share is tried on both."""
    file = mutant.file if mutant else ""
    targets = ["aarch64"] if "/a64/" in file else ["x86_64"] if "/x64/" in file else ["x86_64", "aarch64"]
    ends = (fate_on(target, mutant, cases) for target in targets)
    return next((end for end in ends if end != "survived"), "survived")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=10, help="sample every N-th mutant")
    parser.add_argument("--first", type=int, default=0, help="start the sample at this one")
    parser.add_argument("--cases", type=int, default=3000, help="the length of each campaign")
    parser.add_argument("--only", default="", help="keep the mutants whose lines, such as `#7 backend/...`, match this")
    args = parser.parse_args()
    sampled = [
        mutant for mutant in list_mutants(args.every, args.first) if re.search(args.only, f"#{mutant.number} {mutant.name}")
    ]
    mutants = build(sampled)
    if fate(None, args.cases) != "survived":
        raise SystemExit("error: the campaign fails with no mutant")
    tally: Counter[str] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for mutant, end in zip(mutants, pool.map(lambda mutant: fate(mutant, args.cases), mutants)):
            tally[end] += 1
            if end != "caught":
                print(f"{end}: #{mutant.number} {mutant.name}", flush=True)
    print(f"{len(sampled)} sampled, {len(mutants)} compile: " + ", ".join(f"{n} {end}" for end, n in tally.items()))


if __name__ == "__main__":
    main()
