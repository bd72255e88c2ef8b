"""Signatures are botocore's, whichever libcurl sends them."""

import random
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from services.common import BINARY, BUILD, environment

KEY_ID, KEY = "AKIDEXAMPLE", "a secret/with+signs"
ADDED_BY_LIBCURL = {"accept", "content-length", "authorization"}


class Recorder(BaseHTTPRequestHandler):
    def record(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.target = self.requestline.split()[1]
        self.server.seen.append(self)
        self.send_error(403)

    do_GET = do_POST = do_PUT = record

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as running:
        running.seen, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def assert_signed_as_botocore(seen, url, region, service):
    """botocore signs all that arrived, and chooses the host itself."""
    path, _, query = seen.target.partition("?")
    request = AWSRequest(seen.command, url + path, data=seen.body)
    request.params = parse_qsl(query, keep_blank_values=True)
    for name, value in seen.headers.items():
        if name.lower() not in {"host", *ADDED_BY_LIBCURL}:
            request.headers[name] = value
    request.context["timestamp"] = seen.headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
        Credentials(KEY_ID, KEY), service, region
    )
    text = signer.string_to_sign(request, signer.canonical_request(request))
    signer._inject_signature_to_request(request, signer.signature(text, request))
    assert seen.headers["Authorization"] == request.headers["Authorization"], seen.target
    assert seen.headers.get_all("Host") == [url.split("//")[1].lower()]


def send(scope, method, url, body="", *headers, key_id=KEY_ID):
    argv = [BUILD / "tests/unit/send_signed", scope, key_id, KEY, method, url, body, *headers]
    return subprocess.run(argv, capture_output=True, text=True, timeout=60).stderr


@pytest.mark.sanitized
def test_the_providers_and_stores_requests(cli, server):
    site = {"endpoint": server.url, "region": "eu-west-1"}
    cli.configure([{"type": "aws", **site}], [{"type": "aws-ssm", "path": "/app/", **site}])
    admin = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": KEY, "AWS_SESSION_TOKEN": "t/=="}
    cli.run("doctor", env=admin)
    signed = set()
    for seen in server.seen:
        scope = re.search(r"/\d+/(.*?)/(.*?)/.*Headers=(.*),", seen.headers["Authorization"])
        assert_signed_as_botocore(seen, server.url, scope[1], scope[2])
        signed.add(scope[3])
    common = "content-type;host;x-amz-date;x-amz-security-token"
    assert signed == {common, common + ";x-amz-target"}


@pytest.mark.sanitized
def test_any_request_of_a_plugin(server):
    chance = random.Random(4)
    words = ["a", "a-b", "a1", "B", "é", "a b", "a/b", "~", "*", "=", "%", ""]
    segments = ["a", "a%20b", "%C3%A9", "a:b", "a=b", ".", "..", ""]
    headers = ["X-B:  two   words ", "x-b: again", "X-B-C: 1", "X-A: é", "User-Agent: mine"]
    headers += ["X-Amz-Date: 20200102T030405Z", "X-Amz-Content-Sha256: UNSIGNED-PAYLOAD", "Accept:"]
    for _ in range(60):
        url = server.url.replace("127.0.0.1", chance.choice(["127.0.0.1", "LocalHost"]))
        path = "".join("/" + part for part in chance.choices(segments, k=chance.randrange(4)))
        pairs = [
            quote(chance.choice(words[:-1]), safe="") + "=" + quote(chance.choice(words))
            for _ in range(chance.randrange(5))
        ]
        query = "&".join(pair.removesuffix("=").replace("%20", "+", 1) for pair in pairs)
        method, body = chance.choice([("GET", ""), ("POST", ""), ("POST", "é\n"), ("PUT", "{}")])
        given = ["Content-Type: text/plain", *chance.sample(headers, chance.randrange(5))]
        service = chance.choice(["execute-api", "s3"])
        target = url + (path or "/") + (f"?{query}" if query else "")
        assert send(f"aws:amz:eu-north-1:{service}", method, target, body, *given) == ""
        seen = server.seen.pop()
        if "X-A" in seen.headers:  # the server reads headers as Latin-1
            seen.headers.replace_header("X-A", seen.headers["X-A"].encode("latin-1").decode())
        assert service != "s3" or "X-Amz-Content-Sha256" in seen.headers
        assert_signed_as_botocore(seen, url, "eu-north-1", service)


def test_what_cannot_be_signed_is_not_sent(server):
    for scope in ("aws:amz", "aws:amz:a/b:sts", "aws:amz:us-east-1:sts:more"):
        assert "a scope like" in send(scope, "GET", server.url)
    assert "line break" in send("aws:amz:us-east-1:sts", "GET", server.url, key_id="A\r\nX: 1")
    assert server.seen == []


@pytest.mark.parametrize("name", ["libcurl-old", "libcurl-new"])
def test_aws_under_another_libcurl(aws_app, secrets_manager, name):
    """The same program, with the library that a system of that age would give it."""
    cli, libraries = aws_app.cli, environment(name) / "lib"
    cli.env["LD_LIBRARY_PATH"] = str(libraries)
    loaded = subprocess.run(["ldd", BINARY], env=cli.env, capture_output=True, text=True).stdout
    assert f"libcurl.so.4 => {libraries}/" in loaded
    old = aws_app.leak()
    secrets_manager.put(old)
    stores = [cli.dotenv(), secrets_manager.config()]
    cli.configure([aws_app.aws], [store | {"reload": ["true"]} for store in stores])
    aws_app.rotate()
    aws_app.assert_replaced(old)
    assert secrets_manager.get() == aws_app.key
