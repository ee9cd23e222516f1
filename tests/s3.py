"""moto's S3 server on loopback. Its buckets live in this process, so they outlast a stop and a start."""

import logging
import uuid

import boto3
from moto.server import ThreadedMotoServer


class S3Server:
    def __init__(self):
        self.port = 0
        self.requests = []
        log = logging.getLogger("werkzeug")
        log.setLevel(logging.INFO)
        log.addFilter(lambda record: self.requests.append(record.getMessage()))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *details):
        self.stop()

    def start(self):
        self.server = ThreadedMotoServer("127.0.0.1", self.port, verbose=False)
        self.server.start()
        self.port = self.server.get_host_and_port()[1]
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def stop(self):
        self.server.stop()
        self.server._server.server_close()

    def new_store(self):
        name = f"bucket-{uuid.uuid4().hex[:8]}"
        boto3.client("s3", endpoint_url=self.endpoint).create_bucket(Bucket=name)
        return f"s3://{name}/team/store"
