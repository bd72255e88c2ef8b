"""One credential under several names, in several stores and at several servers."""

import pytest
from services.postgres import accepts, part

KEY = "OPENAI_API_KEY"
pytestmark = pytest.mark.sanitized


def leak_fingerprints(cli):
    cli.run("resume", expect=0)  # fingerprints last only once there is a state
    cli.report.write_text(cli.run("scan", cli.env_file, "--json", expect=3).out)


def test_a_fingerprint_stands_for_its_login_at_every_server(cli, postgres, postgres_limited):
    first = postgres.create()["DATABASE_URL"]
    user, password = part(first, "user"), part(first, "password")
    postgres_limited.create_roles([user])
    postgres_limited.set_password(user, password)
    old = {"MAIN_URL": first, "JOBS_URL": postgres_limited.url(user, password)}
    cli.env["JOBS_ADMIN"] = postgres_limited.admin_url
    cli.configure([postgres, postgres_limited.config(admin={"env": "JOBS_ADMIN"})], [cli.dotenv()])
    cli.deploy(old)
    leak_fingerprints(cli)
    assert cli.rotate(expect=0).states == ["rotated"] * 2
    assert not any(map(accepts, old.values()))
    assert all(map(accepts, cli.deployed().values()))


def test_a_fingerprint_stands_for_every_reading_of_its_text(cli, postgres):
    user = part(postgres.create()["DATABASE_URL"], "user")
    postgres.set_password(user, "kept%41as-typed")
    cli.configure([postgres], [cli.dotenv()])
    cli.deploy({"DATABASE_URL": postgres.url(user, "HERE").replace("HERE", "kept%41as-typed")})
    leak_fingerprints(cli)
    assert cli.rotate(expect=0).states == ["rotated"]
    assert not accepts(postgres.url(user, "kept%41as-typed"))
    assert postgres.works(cli.deployed())
