#!/usr/bin/env python3
"""How many proofs a second the service makes from a circom circuit's JSON input, over loopback.

    inputs.py PROOFRACK R1CS WASM INPUT [--backend cuda] [--clients 16] [--seconds 10] [--target 150]

It makes a test key for the circuit. Every request has the same input, whose witness is computed anew each time. A
sample of the proofs is verified again, with the key that the service hands out. It exits with 1 below the target.
"""

from __future__ import annotations

import argparse
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Json = dict[str, Any]
VERIFIED_AGAIN = 20


def call(connection: http.client.HTTPConnection, method: str, path: str, body: bytes = b"") -> Json:
    connection.request(method, path, body)
    reply = connection.getresponse()
    answer: Json = json.loads(reply.read())
    if reply.status != 200 or answer.get("error"):
        raise RuntimeError(f"{method} {path}: {reply.status} {answer}")
    return answer


def send_for(seconds: float, address: str, args: argparse.Namespace) -> list[Json]:
    """One client, which sends its next job as soon as it has a proof."""
    connection, body = http.client.HTTPConnection(address, timeout=120), args.input.read_bytes()
    jobs: list[Json] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        jobs.append(call(connection, "POST", f"/v1/jobs?key=k&wait=true&backend={args.backend}", body))
    return jobs


def verifies(job: Json, folder: Path, args: argparse.Namespace) -> bool:
    (folder / "proof.json").write_text(json.dumps(job["proof"]))
    (folder / "public.json").write_text(json.dumps(job["public_inputs"]))
    command = [args.proofrack, "groth16", "verify"]
    return subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode == 0


def medians(jobs: list[Json]) -> Json:
    witness_ms = [phase["duration_ms"] for job in jobs for phase in job["phases"] if phase["name"] == "synthesize"]
    total_ms = [job["total_ms"] for job in jobs]
    return {"jobs": len(jobs), "witness_ms": statistics.median(witness_ms), "total_ms": statistics.median(total_ms)}


def measure(address: str, folder: Path, args: argparse.Namespace) -> Json:
    key = call(http.client.HTTPConnection(address), "GET", "/v1/keys/k/verifying-key")
    (folder / "verification_key.json").write_text(json.dumps(key))
    send_for(2, address, args)
    alone = send_for(2, address, args)
    start = time.monotonic()
    with ThreadPoolExecutor(args.clients) as pool:
        clients = [pool.submit(send_for, args.seconds, address, args) for _ in range(args.clients)]
        jobs = [job for client in clients for job in client.result()]
    rate = len(jobs) / (time.monotonic() - start)
    all_verify = all(verifies(job, folder, args) for job in jobs[:: len(jobs) // VERIFIED_AGAIN + 1])
    return {
        "passed": all_verify and rate >= args.target,
        "proofs_per_second": round(rate, 1),
        "sample_verifies": all_verify,
        "one_client": medians(alone),
        "all_clients": medians(jobs),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("proofrack", "r1cs", "wasm", "input"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--target", type=float, default=150)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        setup = [args.proofrack, "--quiet", "setup", "--r1cs", args.r1cs, "--key", "k.zkey"]
        subprocess.run(setup, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        config = f"[synthesis]\ncache = 'cache'\n[keys.k]\nkey = 'k.zkey'\nwitness = {json.dumps(str(args.wasm))}\n"
        (folder / "rack.toml").write_text(config)
        serve = [args.proofrack, "--json", "--quiet", "--config", "rack.toml", "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE) as service:
            try:
                assert service.stdout
                result = measure(json.loads(service.stdout.readline())["listening"].removeprefix("http://"), folder, args)
            finally:
                service.terminate()
                service.communicate()
    print(json.dumps(result))
    return 0 if result["passed"] else 1


if __name__ == "__main__":
    sys.exit(main())
