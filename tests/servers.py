"""Real servers on loopback, for tests and benchmarks: S3 behind a proxy, a web server, and Ray."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import tenacity

HOST = "127.0.0.1"
KEY, SECRET = "MADEUPKEYOFTHETESTS", "made/up+secret-of-the-tests"
WEED = shutil.which(
    "weed", path=os.pathsep.join([str(Path(__file__).parents[1] / ".seaweedfs/bin"), *os.get_exec_path()])
)


@contextmanager
def free_ports():
    """Nine ports. The one before them is held, which keeps other runs of the tests away."""
    for first in range(7500, 7600, 10):
        with socket.socket() as claim:
            try:
                claim.bind((HOST, first))
            except OSError:
                continue
            yield range(first + 1, first + 10)
            return
    raise RuntimeError("The ports from 7500 to 7599 are all in use.")


def s3_environment(endpoint):
    """All that boto reads, so that it asks no other server and finds no real credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }


def use_only(endpoint):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        del os.environ[name]
    os.environ.update(s3_environment(endpoint))


class Proxy(ThreadingHTTPServer):
    """Passes requests on unchanged, so that their signatures hold.

    Attributes:
        requests: Each one's method and target, unquoted.
        delay: Seconds that each one waits.
        fault: Given a request as in `requests`, returns a status to answer with, "cut" to break the answer
            off halfway, or None.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port, upstream_port):
        super().__init__((HOST, port), _Relay)
        self.url, self.upstream_port = f"http://{HOST}:{port}", upstream_port
        self.reset()

    def reset(self):
        self.requests, self.delay, self.fault = [], 0, lambda request: None

    def handle_error(self, request, client_address):
        """A client has hung up."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        request = f"{self.command} {unquote(self.path)}"
        self.server.requests.append(request)
        time.sleep(self.server.delay)
        fault = self.server.fault(request)
        if isinstance(fault, int):
            self.send_response_only(fault)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        upstream = http.client.HTTPConnection(HOST, self.server.upstream_port)
        upstream.request(self.command, self.path, headers=dict(self.headers))
        answer = upstream.getresponse()
        body = answer.read()
        upstream.close()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if answer.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.close_connection = fault == "cut"
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_HEAD = do_GET


class S3:
    """SeaweedFS. hvdb is to go through `proxy`, and `client` goes straight to the server."""

    def __init__(self, port, proxy):
        import botocore.config
        import botocore.session

        self.proxy = proxy
        self.client = botocore.session.Session().create_client(
            "s3",
            endpoint_url=f"http://{HOST}:{port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=botocore.config.Config(retries={"total_max_attempts": 4}),  # a busy one may answer 500
        )

    def put(self, url, content):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def delete(self, url):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        self.client.delete_object(Bucket=bucket, Key=key)

    def upload(self, folder, url):
        def put(file):
            self.put(f"{url}/{file.relative_to(folder).as_posix()}", file.read_bytes())

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, filter(Path.is_file, Path(folder).rglob("*"))))


@contextmanager
def s3_server(folder):
    """With the bucket "bucket". It points this process's environment at the proxy."""
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    with ExitStack() as stack:
        *ports, proxy_port = stack.enter_context(free_ports())
        names = [
            f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
        ]
        command = [WEED, "server", "-s3", "-dir=.", "-s3.config=s3.json", f"-ip={HOST}", f"-ip.bind={HOST}"]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1024"]
        command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-master.raftHashicorp"]
        command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
        log = stack.enter_context((folder / "weed.log").open("w"))
        settings = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # for more, a new server waits 15 s
        process = stack.enter_context(
            subprocess.Popen(command, cwd=folder, env=settings, stdout=log, stderr=log)
        )
        stack.callback(process.kill)
        proxy = stack.enter_context(Proxy(proxy_port, ports[0]))
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        stack.callback(proxy.shutdown)
        use_only(proxy.url)
        s3 = S3(ports[0], proxy)
        for attempt in tenacity.Retrying(stop=tenacity.stop_after_delay(90), wait=tenacity.wait_fixed(0.2)):
            with attempt:
                with suppress(
                    s3.client.exceptions.BucketAlreadyOwnedByYou, s3.client.exceptions.BucketAlreadyExists
                ):
                    s3.client.create_bucket(Bucket="bucket")
                s3.put("s3://bucket/ready", b"yes")
        yield s3


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def web_server(folder):
    """Python's own, which makes index pages and knows no ranges. Yields its URL."""
    handler = partial(_QuietFiles, directory=folder)
    with free_ports() as ports, ThreadingHTTPServer((HOST, ports[0]), handler) as server:
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://{HOST}:{ports[0]}"
        finally:
            server.shutdown()


RAY_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, on Linux too
    "RAY_worker_niceness": "0",  # or other tests would starve the workers
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "made-up-token-of-the-tests",
}


@contextmanager
def ray_cluster(*caches):
    """A node with one core for each cache folder. Yields the address."""
    with free_ports() as ports:
        command = [sys.executable, __file__, str(ports[0]), *map(str, caches)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | RAY_ENVIRONMENT, **pipes) as process:
            assert process.stdout.readline() == "ready\n"
            yield f"{HOST}:{ports[0]}", process.pid


def _run_ray_nodes(port, caches):
    """Until the standard input ends."""
    from unittest.mock import patch

    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for number, cache in enumerate(caches):
        own = {"gcs_server_port": port, "include_dashboard": False, "no_monitor": True} if not number else {}
        settings = {"HVDB_CACHE": cache, "HF_HUB_OFFLINE": "1"}
        # The API server would ask the clouds' metadata services where it runs.
        with patch("ray._private.node.Node.start_api_server"), patch.dict(os.environ, settings):
            cluster.add_node(num_cpus=1, resources={"TPU": 0}, object_store_memory=600 << 20, **own)
    print("ready", flush=True)
    sys.stdin.read()
    cluster.shutdown()


if __name__ == "__main__":
    _run_ray_nodes(int(sys.argv[1]), sys.argv[2:])
