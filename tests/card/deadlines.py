#!/usr/bin/env python3
"""How long the PoRep key takes to load, and a WinningPoSt beside sectors, on a real card, with test keys.

    deadlines.py BUILD C1.json[.xz] [--only resident,streamed] [--keys FOLDER] [--cache FOLDER]

The arguments are those of filecoin.py, and so are the keys, which it makes unless they are there. Each layout of the PoRep
key gets one service. With the keys and circuits in the page cache, both take about two minutes at 32 GiB. A WinningPoSt's
time is the client's. It exits with 1 if a part fails or misses a target.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from filecoin import FAILURES, GIB, Json, Log, Part, Service, argument_parser, breakdown, spans

SECTORS = 2
# Not a multiple of a partition's time, so that WinningPoSts arrive at every point of a proof.
WINNING_POST_INTERVAL_S = 0.7
# If the WinningPoSts starve the other work, it can end once they have.
MAX_STREAM_S = 60
LAYOUTS = {"resident": "", "streamed": "memory = '16 GiB'"}


def timed(task: Callable[[], object]) -> float:
    start = time.monotonic()
    task()
    return time.monotonic() - start


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        if time.monotonic() > deadline:
            raise ValueError("the service did not get there within a minute")
        time.sleep(0.01)


class Layout:
    """A service with both keys, for one layout of the large one."""

    def __init__(self, name: str, log: Log, sectors: Service, porep: Part, winning: Part) -> None:
        self.name, self.log, self.sectors, self.keys = name, log, sectors, (winning.key, porep.key)
        self.blocks = Service(sectors.pid, sectors.address, winning.route, winning.body, "&priority=urgent")

    def worker(self) -> Json:
        worker: Json = self.sectors.call("GET", "/v1/backends")["backends"][0]["workers"][0]
        return worker

    def preload(self, key: str) -> None:
        self.sectors.post(f"/v1/keys/{key}/preload")

    def load_keys(self) -> None:
        """The small key first, which is the order in which it could be in the large one's way."""
        small_s, large_s = timed(lambda: self.preload(self.keys[0])), timed(lambda: self.preload(self.keys[1]))
        gib = {key["name"]: round(key["bytes"] / GIB, 2) for key in self.worker()["keys"]}
        self.log.figure(f"{self.name}_load_s", large_s, small_key_s=round(small_s, 2), device_gib=gib)
        self.log.figure("keys_evicted", len(set(self.keys) - set(gib)))
        self.log.note("idle", winning_post_s=[round(timed(self.blocks.prove), 3) for _ in range(2)])

    def winning_posts_beside(self, others: Sequence[Future[Any]], name: str) -> None:
        """Sends one WinningPoSt after another, until the other work has ended. The figure is the slowest."""
        runs: list[tuple[float, Json]] = []
        end = time.monotonic() + MAX_STREAM_S
        while not runs or (wait(others, WINNING_POST_INTERVAL_S).not_done and time.monotonic() < end):
            start, job = time.monotonic(), self.blocks.prove()
            runs.append((time.monotonic() - start, job))
        seconds, slowest = max(runs, key=lambda run: run[0])
        median = round(statistics.median(seconds for seconds, _ in runs), 3)
        self.log.figure(name, seconds, layout=self.name, runs=len(runs), median_s=median, phases_s=breakdown(slowest))
        self.log.figure("keys_evicted", sum(bool(spans(job, "load key")) for _, job in runs))

    def beside_sectors(self) -> None:
        start = time.monotonic()
        with ThreadPoolExecutor(SECTORS) as clients:
            sectors = [clients.submit(self.sectors.prove) for _ in range(SECTORS)]
            self.winning_posts_beside(sectors, "winning_post_beside_sectors_s")
        jobs = [sector.result() for sector in sectors]
        setbacks = sum(len(job["attempts"]) + len(spans(job, "load key")) for job in jobs)
        seconds = round(time.monotonic() - start, 1)
        self.log.figure("sector_setbacks", setbacks, sectors=SECTORS, all_sectors_s=seconds, host_gib=self.sectors.peak_gib())

    def cancel_a_sector(self) -> None:
        path = "/v1/jobs/" + self.sectors.post("/v1/filecoin/commit2", self.sectors.body)["id"]
        wait_until(lambda: self.sectors.call("GET", path)["progress"]["proved"] > 0)
        time.sleep(1)
        if self.sectors.call("GET", path)["state"] != "running":
            self.log.note("cancel", skipped="the sector had ended")
            return
        self.sectors.call("DELETE", path)
        seconds = timed(lambda: wait_until(lambda: self.worker()["running"] == 0))
        self.log.figure("cancel_s", seconds, layout=self.name, worker_starts=self.worker()["starts"])

    def beside_a_load(self) -> None:
        evict_s = timed(lambda: self.sectors.post(f"/v1/keys/{self.keys[1]}/evict"))
        with ThreadPoolExecutor(1) as client:
            load = client.submit(timed, lambda: self.preload(self.keys[1]))
            self.winning_posts_beside([load], "winning_post_beside_load_s")
        self.log.note("second load", layout=self.name, evict_s=round(evict_s, 1), seconds=round(load.result(), 1))


def measure(args: argparse.Namespace, log: Log, folder: Path, name: str) -> None:
    winning, porep = (Part(args, log, folder, kind) for kind in ("winning-post", "porep"))
    winning.setup()
    [small_key] = winning.keys.glob("*.params")
    with porep.serve(LAYOUTS[name], f"[keys.{winning.key}]\nkey = {json.dumps(str(small_key))}\n") as service:
        layout = Layout(name, log, service, porep, winning)
        layout.load_keys()
        layout.beside_sectors()
        layout.cancel_a_sector()
        layout.beside_a_load()


def main() -> int:
    args, log = argument_parser(__doc__, LAYOUTS).parse_args(), Log()
    for name in args.only.split(","):
        try:
            with tempfile.TemporaryDirectory() as folder:
                measure(args, log, Path(folder), name)
        except FAILURES as error:
            log.passed = False
            log.note(name, passed=False, error=repr(error))
    log.note("end", passed=log.passed)
    return 0 if log.passed else 1


if __name__ == "__main__":
    sys.exit(main())
