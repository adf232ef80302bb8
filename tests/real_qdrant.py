"""Runs the Qdrant program that HVDB_TEST_QDRANT_BINARY names, on loopback and with telemetry off."""

import os
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

BINARY = os.environ.get("HVDB_TEST_QDRANT_BINARY")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if condition():
                return
        assert time.monotonic() < deadline, "Qdrant did not get there in time"
        time.sleep(0.1)


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class RealQdrant:
    """One node. `strict` is the strict mode of every new collection, and `tls` has the files cert and key."""

    def __init__(self, folder, *, strict=None, key=None, read_only_key=None, tls=None, peers=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        port, self.grpc_port, peer_port = free_ports(3)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        self.peer_url = f"http://127.0.0.1:{peer_port}"
        self._command = [BINARY, "--disable-telemetry"]
        self._settings = {
            "service__host": "127.0.0.1",
            "service__http_port": port,
            "service__grpc_port": self.grpc_port,
            "service__api_key": key,
            "service__read_only_api_key": read_only_key,
            "service__jwt_rbac": bool(key),
        }
        for name, value in ({"enabled": True} | strict if strict else {}).items():
            self._settings[f"storage__collection__strict_mode__{name}"] = value
        if tls:
            self._settings |= {
                "service__enable_tls": True,
                "tls__cert": tls / "cert",
                "tls__key": tls / "key",
            }
        if peers is not None:
            self._settings |= {"cluster__enabled": True, "cluster__p2p__port": peer_port}
            self._settings["storage__collection__replication_factor"] = 2
            self._command += ["--uri", self.peer_url, *(["--bootstrap", peers[0].peer_url] if peers else [])]
        self.trust = ssl.create_default_context(cafile=tls and tls / "cert")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def start(self):
        environment = {
            f"QDRANT__{name.upper()}": str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in self._settings.items()
            if value is not None
        }
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        try:
            wait_until(lambda: self.get("/readyz").is_success)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def get(self, path):
        return httpx.get(self.url + path, verify=self.trust, trust_env=False)


@contextmanager
def cluster(folder, size=3):
    with ExitStack() as stack:
        nodes = []
        for number in range(size):
            nodes.append(stack.enter_context(RealQdrant(folder / f"node{number}", peers=list(nodes))))
        wait_until(lambda: all(len(node.get("/cluster").json()["result"]["peers"]) == size for node in nodes))
        yield nodes


def wait_for_replicas(nodes):
    """Until each node sees every replica of every collection active."""

    def states(node):
        for collection in node.get("/collections").json()["result"]["collections"]:
            layout = node.get(f"/collections/{collection['name']}/cluster").json()["result"]
            yield from (shard["state"] for shard in layout["local_shards"] + layout["remote_shards"])

    wait_until(lambda: all(set(states(node)) == {"Active"} for node in nodes))


@contextmanager
def guarded_over_grpc(folder, certificate):
    """A client for a node with TLS, a key, and strict mode."""
    from qdrant_client import QdrantClient

    strict = {
        "unindexed_filtering_update": False,
        "max_payload_index_count": 100,
        "max_timeout": 30,
    }
    with RealQdrant(folder, strict=strict, key="secret", tls=certificate) as node:
        yield QdrantClient(
            node.url,
            api_key="secret",
            prefer_grpc=True,
            grpc_port=node.grpc_port,
            grpc_options={"root_certificates": (certificate / "cert").read_bytes()},
            verify=node.trust,
            check_compatibility=False,
        )
