#!/usr/bin/env python3
"""Filecoin's targets, on a real card, with test keys.

    filecoin.py BUILD [C1.json[.xz]] [--only porep,streamed,prepared,winning-post,window-post,snap] [--keys FOLDER] [--delete]

BUILD holds proofrack with the feature `filecoin`, libproofrack_cuda.so and examples/sparse_input. The parts `porep`,
`streamed` and `prepared` take C1.json, the output of commit phase 1. The others make their own inputs.

Each part makes its key in FOLDER unless it is there, and takes all of its measurements from one service that has one backend
and no fallback. At 32 GiB, the keys of PoRep, WindowPoSt and SnapDeals have 44, 57 and 33 GiB. A time is the job's own, from
the start of the request to the verified proof. It exits with 1 if a part fails or misses a target.
"""

from __future__ import annotations

import argparse
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]
GIB = 1 << 30
QUEUED_SECTORS = 5

# The most that each figure may be.
TARGETS = {
    "witness_on_one_core_s": 1,
    "sector_s": 11,
    "sector_on_four_cores_s": 13,
    "card_idle_percent": 5,
    "host_gib": 8,
    "streamed_sector_s": 18,
    "prepare_s": 600,
    "prepared_sector_s": 8.5,
    "window_post_s": 15,
    "winning_post_s": 0.3,
    "snap_s": 18,
    # Those of deadlines.py.
    "resident_load_s": 12,
    "streamed_load_s": 20,
    "keys_evicted": 0,
    "winning_post_beside_sectors_s": 3,
    "winning_post_beside_load_s": 3,
    "sector_setbacks": 0,
    "cancel_s": 2,
}
# What ends one part, and not the others.
FAILURES = (OSError, ValueError, KeyError, subprocess.CalledProcessError)


class Log:
    """Prints each result as it comes, so that a run which is cut short still has its figures."""

    def __init__(self) -> None:
        self.start, self.passed = time.monotonic(), True

    def note(self, name: str, **fields: object) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s", name, json.dumps(fields), flush=True)

    def figure(self, name: str, value: float, **details: object) -> None:
        met = value <= TARGETS[name]
        self.passed &= met
        self.note(name, value=round(value, 3), target=TARGETS[name], passed=met, **details)


class Service:
    """A running service, and the job to send it. `query` adds to the job's options."""

    def __init__(self, pid: int, address: str, route: str, body: bytes, query: str = "") -> None:
        self.pid, self.address, self.route, self.body, self.query = pid, address, route, body, query

    def post(self, path: str, body: bytes = b"") -> Json:
        return self.call("POST", path, body)

    def call(self, method: str, path: str, body: bytes | None = None) -> Json:
        request = urllib.request.Request(self.address + path, body, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                answer: Json = json.load(reply)
        except urllib.error.HTTPError as refusal:
            raise ValueError(refusal.read().decode()) from refusal
        return answer

    def prove(self) -> Json:
        job = self.post(f"/v1/filecoin/{self.route}?wait=true{self.query}", self.body)
        if job["state"] != "done" or len(job["proof_hex"]) != 2 * 192 * job["progress"]["total"]:
            raise ValueError(f"the job has no whole proof: {job['error']}, after {job['attempts']}")
        if spans(job, "record"):
            raise ValueError("the job ran Filecoin's circuit, so a native witness did not prove")
        return job

    def processes(self) -> list[int]:
        """The service, and then its descendants."""
        found = [self.pid]
        for pid in found:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(OSError):
                    found.extend(int(child) for child in children.read_text().split())
        return found

    def peak_gib(self) -> float:
        """The sum of their peak resident sets. What they share counts in each, so this is an upper bound."""
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid in self.processes()]
        return round(sum(1024 * int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / GIB, 2)


@contextmanager
def held_to_cores(processes: list[int], count: int) -> Iterator[None]:
    """Confines running processes, which spares loading the key again. They keep all of their threads."""

    def confine(cores: set[int]) -> None:
        for task in (task for pid in processes for task in Path(f"/proc/{pid}/task").iterdir()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), cores)

    every = os.sched_getaffinity(0)
    confine(set(sorted(every)[:count]))
    try:
        yield
    finally:
        confine(every)


@contextmanager
def utilisation() -> Iterator[list[tuple[float, int]]]:
    """The driver's own samples of the share of time in which a kernel ran, each with its time in ms since 1970."""
    samples: list[tuple[float, int]] = []
    if not shutil.which("nvidia-smi"):
        yield samples
        return
    query = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as sampler:

        def collect() -> None:
            for line in sampler.stdout or []:
                if line.strip().isdigit():
                    samples.append((1000 * time.time(), int(line)))

        reader = threading.Thread(target=collect)
        reader.start()
        try:
            yield samples
        finally:
            sampler.terminate()
            reader.join()


def spans(job: Json, name: str) -> list[tuple[float, float]]:
    """When the host was in a phase, in ms since 1970."""
    phases = [phase for phase in job["phases"] if phase["name"] == name and phase["lane"] == "host"]
    starts = [(job["submitted_at_ms"] - arrival_lag_ms(job) + phase["start_ms"], phase) for phase in phases]
    return [(start, start + phase["duration_ms"]) for start, phase in starts]


def arrival_lag_ms(job: Json) -> float:
    """Phases count from the request's arrival, but a job gets its date only once its input has been read."""
    return max(float(phase["start_ms"] + phase["duration_ms"]) for phase in job["phases"] if phase["name"] == "read input")


def covered_s(intervals: list[tuple[float, float]]) -> float:
    total = reached = 0.0
    for start, end in sorted(intervals):
        total, reached = total + max(0, end - max(start, reached)), max(reached, end)
    return round(total / 1000, 3)


def breakdown(job: Json) -> Json:
    """The seconds in each phase. A job keeps only the first of its backend's phases, so those suit one partition."""
    phases = [phase for phase in job["phases"] if phase["lane"] == "host" or job["progress"]["total"] == 1]
    intervals: dict[str, list[tuple[float, float]]] = {}
    for phase in phases:
        intervals.setdefault(phase["name"], []).append((phase["start_ms"], phase["start_ms"] + phase["duration_ms"]))
    return {name: covered_s(each) for name, each in intervals.items()}


class Part:
    """A kind of proof with its input, its key and its cache."""

    def __init__(self, args: argparse.Namespace, log: Log, folder: Path, kind: str) -> None:
        self.args, self.log, self.folder = args, log, folder
        self.route, self.key = "commit2" if kind == "porep" else kind, f"{kind}-{args.size}"
        self.keys, self.cache = args.keys / self.key, args.cache / self.key
        if kind != "porep":
            subprocess.run([args.build / "examples/sparse_input", self.key, folder / "input.json"], check=True)
            self.body = (folder / "input.json").read_bytes()
        elif args.input is None:
            raise ValueError("this part needs the output of commit phase 1")
        else:
            self.body = lzma.decompress(args.input.read_bytes()) if args.input.suffix == ".xz" else args.input.read_bytes()
        log.note("input", key=self.key, megabytes=round(len(self.body) / 1e6, 1))

    def start(self, *words: str, options: str = "", tables: str = "") -> subprocess.Popen[bytes]:
        config, library = self.folder / "rack.toml", json.dumps(str(self.args.build / self.args.plugin))
        synthesis = f"[synthesis]\ncache = {json.dumps(str(self.cache))}\n"
        config.write_text(f"{synthesis}[backends.main]\nlibrary = {library}\noptions = {{ {options} }}\n{tables}")
        command = [str(self.args.build / "proofrack"), "--json", "--allow-test-keys", "--config", str(config), *words]
        environment = {**os.environ, "FIL_PROOFS_PARAMETER_CACHE": str(self.keys)}
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)

    def setup(self) -> None:
        if any(self.keys.glob("*.vk")):
            return
        made = json.loads(self.start("-q", "setup", "--filecoin", self.key).communicate()[0])
        if "error" in made:
            raise ValueError(made["error"])
        sizes = {"key_gib": [Path(made["key"])], "cache_gib": list(self.cache.iterdir())}
        gib = {name: round(sum(path.stat().st_size for path in paths) / GIB, 2) for name, paths in sizes.items()}
        self.log.note("setup", key=self.key, constraints=made["constraints"], seconds=round(made["total_ms"] / 1000), **gib)

    @contextmanager
    def serve(self, options: str = "", tables: str = "") -> Iterator[Service]:
        """A service that has loaded no key. `tables` adds to its config."""
        self.setup()
        with self.start("serve", "--listen", "127.0.0.1:0", options=options, tables=tables) as process:
            try:
                assert process.stdout
                yield Service(process.pid, json.loads(process.stdout.readline())["listening"], self.route, self.body)
            finally:
                process.terminate()
                process.communicate()

    @contextmanager
    def service(self, options: str = "") -> Iterator[Service]:
        with self.serve(options) as service:
            start = time.monotonic()
            [copy] = service.post(f"/v1/keys/{self.key}/preload")["resident"]
            seconds = round(time.monotonic() - start, 1)
            self.log.note("load", key=self.key, seconds=seconds, device_gib=round(copy["bytes"] / GIB, 2))
            yield service

    def time(self, service: Service, name: str, runs: int) -> None:
        """The figure is the last run's. Each is logged, since the first after a load may be slower."""
        for _ in range(runs - 1):
            job = service.prove()
            self.log.note("earlier run", seconds=round(job["total_ms"] / 1000, 3), phases_s=breakdown(job))
        job = service.prove()
        self.log.figure(name, job["total_ms"] / 1000, host_gib=service.peak_gib(), phases_s=breakdown(job))

    def delete(self) -> None:
        for folder in (self.keys, self.cache):
            shutil.rmtree(folder, ignore_errors=True)


def queue(log: Log, service: Service) -> None:
    """Sends several sectors at once. The card's time counts from the first partition that reaches it to the last one's end."""
    start = time.monotonic()
    with utilisation() as samples, ThreadPoolExecutor(QUEUED_SECTORS) as clients:
        jobs = list(clients.map(lambda _: service.prove(), range(QUEUED_SECTORS)))
    seconds, calls = time.monotonic() - start, [span for job in jobs for span in spans(job, "prove")]
    first, last = min(start for start, _ in calls), max(end for _, end in calls)
    busy = [percent for at, percent in samples if first <= at <= last]
    in_backend = 100 * covered_s(calls) / ((last - first) / 1000)
    log.figure(
        "card_idle_percent",
        100 - (sum(busy) / len(busy) if busy else in_backend),
        measured_by="nvidia-smi" if busy else "the calls to the backend",
        in_backend_percent=round(in_backend, 1),
        card_s=round((last - first) / 1000, 1),
        all_sectors_s=round(seconds, 1),
        host_gib=service.peak_gib(),
    )


def porep(part: Part) -> None:
    with part.service() as service:
        part.time(service, "sector_s", 1)
        part.log.figure("host_gib", service.peak_gib())
        with held_to_cores(service.processes(), 4):
            part.time(service, "sector_on_four_cores_s", 1)
        # All partitions share the core, and the worker has the others.
        with held_to_cores([service.pid], 1):
            job = service.prove()
        part.log.figure("witness_on_one_core_s", covered_s(spans(job, "synthesize")) / job["progress"]["total"])
        queue(part.log, service)


def streamed(part: Part) -> None:
    with part.service("memory = '16 GiB'") as service:
        part.time(service, "streamed_sector_s", 1)


def prepared(part: Part) -> None:
    """The file stays beside the key, so any later part with that key uses it too."""
    part.setup()
    if not any(part.keys.glob("*.prepared")):
        made = json.loads(part.start("prepare", "--filecoin", part.key).communicate()[0])
        if "error" in made:
            raise ValueError(made["error"])
        part.log.figure("prepare_s", made["total_ms"] / 1000, expected_saving=round(made["expected_saving"], 3))
    with part.service() as service:
        part.time(service, "prepared_sector_s", 2)


def warm(part: Part) -> None:
    with part.service() as service:
        part.time(service, part.route.replace("-", "_") + "_s", 5 if part.route == "winning-post" else 2)


# Each part's kind of proof, and its measurements.
PARTS = {
    "winning-post": ("winning-post", warm),
    "porep": ("porep", porep),
    "streamed": ("porep", streamed),
    "prepared": ("porep", prepared),
    "window-post": ("window-post", warm),
    "snap": ("snap", warm),
}


def argument_parser(description: str, parts: Iterable[str]) -> argparse.ArgumentParser:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=absolute)
    parser.add_argument("input", type=absolute, nargs="?")
    parser.add_argument("--only", default=",".join(parts))
    parser.add_argument("--size", default="32GiB", help="the size of the sectors, as in the names of keys")
    parser.add_argument("--keys", type=absolute, default="/dev/shm/proofrack-test-keys", help="gets a folder for each key")
    parser.add_argument("--cache", type=absolute, default="/var/tmp/proofrack-test-circuits", help="and for each circuit")
    parser.add_argument("--plugin", default="libproofrack_cuda.so", help="the plugin's file in BUILD")
    return parser


def main() -> int:
    parser = argument_parser(__doc__, PARTS)
    parser.add_argument("--delete", action="store_true", help="delete a key and its circuit after the last part that needs them")
    args, log = parser.parse_args(), Log()
    chosen = [(name, *PARTS[name]) for name in args.only.split(",")]
    for index, (name, kind, measure) in enumerate(chosen):
        try:
            with ExitStack() as cleanup:
                part = Part(args, log, Path(cleanup.enter_context(tempfile.TemporaryDirectory())), kind)
                if args.delete and all(later != kind for _, later, _ in chosen[index + 1 :]):
                    cleanup.callback(part.delete)
                measure(part)
        except FAILURES as error:
            log.passed = False
            log.note(name, passed=False, error=repr(error))
    log.note("end", passed=log.passed)
    return 0 if log.passed else 1


if __name__ == "__main__":
    sys.exit(main())
