"""The demo's application. It reads ./.env, and hands generated code to ./run-code.

`agent.py serve PORT` answers GET /health and POST /reload.
`agent.py run` runs the generated code on standard input.
"""

import os
import subprocess
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import psycopg
from dotenv import load_dotenv


def load_settings() -> None:
    load_dotenv(".env", override=True)


def use_credentials() -> None:
    """Raises unless all three can do the application's everyday work."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as database:
        database.execute("INSERT INTO agent.items (note) VALUES ('healthy')")
    boto3.Session().client("s3").put_object(Bucket=os.environ["BUCKET"], Key="health", Body=b"")
    urllib.request.urlopen(
        urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/responses",
            b'{"model": "gpt-4o"}',
            {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
        ),
        timeout=60,
    ).close()


class Handler(BaseHTTPRequestHandler):
    def reply(self, body: bytes) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        try:
            use_credentials()
        except Exception as error:
            self.send_error(503, type(error).__name__)
        else:
            self.reply(b"healthy\n")

    def do_POST(self) -> None:
        load_settings()
        self.reply(b"reloaded\n")


if __name__ == "__main__":
    load_settings()
    if sys.argv[1] == "serve":
        HTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
    else:
        sys.exit(subprocess.run(["./run-code"]).returncode)
