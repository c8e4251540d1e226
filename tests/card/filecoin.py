#!/usr/bin/env python3
"""Filecoin's targets, on a real card: a partition with the key resident and in 16 GiB, and a warm sector.

    filecoin.py BUILD C1.json[.xz] [--keys FOLDER] [--plugin FILE] [--only resident,streamed,sector]

BUILD holds proofrack, built with the feature `filecoin`, and libproofrack_cuda.so. A test key is made in FOLDER unless it
is there; for a 32 GiB sector it has 44 GiB, and the recorded circuit goes into the usual cache. Each check has one backend
and no fallback, and proofrack verifies every proof. It exits with 1 if a check fails or misses its target.
"""

from __future__ import annotations

import argparse
import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]
GIB = 1 << 30
RESIDENT_MS, STREAMED_MS, SECTOR_S, HOST_GIB, BUDGET_GIB = 1200, 3500, 60, 32, 16


class Workdir:
    """A folder with the sector, and a config for each check."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder, self.input = args, folder, folder / "C1.json"
        packed = args.input.read_bytes()
        self.input.write_bytes(lzma.decompress(packed) if args.input.suffix == ".xz" else packed)

    def command(self, *words: str | Path, options: str = "") -> list[str]:
        config, library = self.folder / "rack.toml", json.dumps(str(self.args.build / self.args.plugin))
        config.write_text(f"[backends.main]\nlibrary = {library}\noptions = {{ {options} }}\n")
        return [str(word) for word in (self.args.build / "proofrack", "-q", "--json", "--config", config, *words)]

    def run(self, *words: str | Path, options: str = "") -> Json:
        answer: Json = json.loads(subprocess.check_output(self.command(*words, options=options)))
        return answer


def setup(workdir: Workdir) -> Json:
    if any(workdir.args.keys.glob("*.params")):
        return {"passed": True, "kept": str(workdir.args.keys)}
    made = workdir.run("setup", "--filecoin", json.loads(workdir.input.read_text())["registered_proof"])
    return {"passed": True, "constraints": made["constraints"], "key_gib": round(Path(made["key"]).stat().st_size / GIB, 2)}


def partition(workdir: Workdir, target_ms: int, options: str = "") -> Json:
    result = workdir.run("bench", "--filecoin", workdir.input, "--runs", "3", options=options)["results"][0]
    phases = {phase["name"]: phase["median_ms"] for phase in result.pop("phases")}
    return {"passed": result["median_ms"] <= target_ms, **result, "phases_ms": phases}


def resident(workdir: Workdir) -> Json:
    return partition(workdir, RESIDENT_MS)


def streamed(workdir: Workdir) -> Json:
    result = partition(workdir, STREAMED_MS, f"memory = '{BUDGET_GIB} GiB'")
    result["passed"] &= result["peak_device_bytes"] <= BUDGET_GIB * GIB
    return result


def peak_bytes(process: int) -> int:
    """Its peak resident set and those of its descendants. What they share counts in each, so this is an upper bound."""
    status = Path(f"/proc/{process}/status").read_text()
    children = [child for task in Path(f"/proc/{process}/task").glob("*/children") for child in task.read_text().split()]
    return 1024 * int(status.partition("VmHWM:")[2].split()[0]) + sum(peak_bytes(int(child)) for child in children)


def sector(workdir: Workdir) -> Json:
    """Two sectors through the service. The first loads the key, and the second is timed."""
    with subprocess.Popen(workdir.command("serve", "--listen", "127.0.0.1:0"), stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout
            address, proof = json.loads(service.stdout.readline())["listening"], workdir.folder / "sector.proof"
            seconds: list[float] = []
            for _ in range(2):
                start = time.monotonic()
                job = workdir.run("filecoin", "submit", "--server", address, "--input", workdir.input, "--proof", proof)
                seconds.append(round(time.monotonic() - start, 1))
            host_gib = round(peak_bytes(service.pid) / GIB, 2)
        finally:
            service.terminate()
            service.communicate()
    is_whole = proof.stat().st_size == 192 * job["progress"]["total"]
    return {
        "passed": is_whole and seconds[1] <= SECTOR_S and host_gib <= HOST_GIB,
        "cold_s": seconds[0],
        "warm_s": seconds[1],
        "host_gib": host_gib,
        "partitions": job["progress"]["proved"],
        "longest_synthesis_s": max(phase["duration_ms"] for phase in job["phases"] if phase["name"] == "synthesize") / 1000,
    }


def main() -> int:
    checks = {check.__name__: check for check in (resident, sector, streamed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("build", "input"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--keys", type=Path, default=Path("/dev/shm/proofrack-test-keys"), help="a folder for this key alone")
    parser.add_argument("--plugin", default="libproofrack_cuda.so", help="the plugin's file in BUILD")
    parser.add_argument("--only", default=",".join(checks))
    args, passed = parser.parse_args(), True
    os.environ["FIL_PROOFS_PARAMETER_CACHE"] = str(args.keys.resolve())
    with tempfile.TemporaryDirectory() as folder:
        workdir = Workdir(args, Path(folder))
        for check in [setup, *(checks[name] for name in args.only.split(","))]:
            start = time.monotonic()
            try:
                result = check(workdir)
            except (OSError, ValueError, subprocess.CalledProcessError) as error:
                result = {"passed": False, "error": str(error)}
            print(check.__name__, json.dumps({**result, "seconds": round(time.monotonic() - start)}), flush=True)
            passed &= result["passed"]
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
