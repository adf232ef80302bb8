"""`hvdb serve` at 100,000 points: one client's latency, then eight clients for a minute, on loopback."""

import json
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
from common import HVDB, large_collection, parser, row


def client(url, seconds, seed):
    """The milliseconds and the status of each notion search by id."""
    keys, results, end = random.Random(seed), [], time.monotonic() + seconds
    with httpx.Client(base_url=url, trust_env=False) as http:
        while time.monotonic() < end and len(results) < 50_000:
            start = time.perf_counter()
            response = http.post(
                "api/search", json={"id": str(keys.randrange(100_000)), "notions": {"things": 1}}
            )
            results.append((1000 * (time.perf_counter() - start), response.status_code))
    return results


def report(name, results):
    times, statuses = np.array(results).T
    row(
        name,
        f"{len(times):,} requests",
        f"median {np.median(times):.1f} ms",
        f"p95 {np.percentile(times, 95):.1f} ms",
        f"{(statuses != 200).sum()} errors",
    )


def main(options):
    command = [*HVDB, "serve", "--db", large_collection(options, 100_000), "--port", "0", "--json"]
    server = psutil.Popen(command, stdout=subprocess.PIPE)
    try:
        url = json.loads(server.stdout.readline())["url"]
        report("one client", client(url, 8, 0))
        with ThreadPoolExecutor(8) as pool:
            clients, memory = [pool.submit(client, url, 60, seed) for seed in range(1, 9)], []
            for _ in range(6):
                time.sleep(9.9)
                memory.append((server.memory_info().rss - server.memory_info().shared) / 1e6)
            report("eight clients", [result for each in clients for result in each.result()])
        row("MB apart from mapped files, every 10 s", *memory)
    finally:
        server.terminate()


if __name__ == "__main__":
    main(parser(__doc__).parse_args())
