"""Real servers that reports are delivered to."""

import os
import shutil
from contextlib import contextmanager, suppress

import pytest
import requests

from tests.support.run import write
from tools.processes import free_port, listens, running, wait_for


def debian_program(name):
    if not shutil.which(name) and not os.environ.get("CI"):
        pytest.skip(f"{name} is installed only where there is apt")
    return name


@contextmanager
def s3_server(folder):
    """The environment with which to reach a bucket named `audit`."""
    keys = {"accessKey": "tester", "secretKey": "not-a-secret"}
    write(
        folder / "s3.json",
        {"identities": [{"name": "tester", "credentials": [keys], "actions": ["Admin"]}]},
    )
    ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    flags = [
        f"-{part}.port{kind}={port if not kind else free_port()}"
        for part, port in ports.items()
        for kind in ("", ".grpc")
    ]
    command = [
        "weed",
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.raftHashicorp",
        "-master.volumeSizeLimitMB=16",
        "-volume.max=50",
        *flags,
    ]
    url = f"http://127.0.0.1:{ports['s3']}"
    with running(command, folder):
        import s3fs

        wait_for(lambda: listens(ports["s3"]), "the S3 server")
        files = s3fs.S3FileSystem(
            endpoint_url=url,
            key=keys["accessKey"],
            secret=keys["secretKey"],
            use_listings_cache=False,
        )

        def writable():
            with suppress(OSError):
                files.makedirs("audit", exist_ok=True)
                files.pipe_file("audit/theirs.txt", b"not ours")
                return True

        wait_for(writable, "the bucket")
        yield (
            files,
            {
                "AWS_ENDPOINT_URL": url,
                "AWS_ACCESS_KEY_ID": keys["accessKey"],
                "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
                "AWS_EC2_METADATA_DISABLED": "true",
            },
        )


@contextmanager
def pushgateway(folder):
    port = free_port()
    with running(
        [
            debian_program("prometheus-pushgateway"),
            f"--web.listen-address=127.0.0.1:{port}",
            "--persistence.file=",
        ],
        folder,
    ):
        wait_for(lambda: listens(port), "the Pushgateway")
        yield (
            f"http://127.0.0.1:{port}",
            lambda: requests.get(f"http://127.0.0.1:{port}/metrics").text,
        )
