"""The vault-kv store's own behaviour, on a real Vault."""

import json
import ssl

import pytest
from services.common import program
from services.server import exchange, output


def complaint(cli):
    """What `plan` says of a store that it cannot use."""
    result = cli.run("plan", cli.report, "--json", expect=1)
    return result.out + result.err


@pytest.mark.sanitized
@pytest.mark.parametrize("store_name", ["vault_store", "vault_kv1_store"])
def test_other_fields_keep_their_types_and_digits(
    cli, request, incident, postgres, vault, store_name
):
    store = request.getfixturevalue(store_name)
    leak = incident([postgres], [store])
    url = leak.leaked["DATABASE_URL"]
    others = {"huge": 10**30 + 1, "edge": 2**63 - 1, "tiny": 1e-7, "on": True, "none": None}
    store.put({**others, "pool": {"urls": ["a&b", url], "size": 5}, "empty": {}})

    def stored():
        address = f"{vault.address}/v1/{store.api_path}"
        _, body = exchange("GET", address, {"X-Vault-Token": vault.root_token}, None, None)
        return store.fields_in(json.loads(body, parse_int=float_text, parse_float=float_text))

    def float_text(digits):
        return ("number", digits)

    expected = stored()
    fresh = leak.assert_rotated(cli.rotate(expect=0))["DATABASE_URL"]

    expected["DATABASE_URL"] = expected["pool"]["urls"][1] = fresh
    assert stored() == expected


def test_one_rotation_makes_one_version_in_the_namespace(cli, incident, openai, vault, vault_store):
    def version():
        return vault.api("GET", vault_store.api_path)["data"]["metadata"]["version"]

    with vault_store.relay() as relay:
        leak = incident([openai], [vault_store], namespace="team/a")
        before = version()
        leak.assert_rotated(cli.rotate(expect=0))

    assert version() == before + 1
    # The community build ignores namespaces, so only the header can be checked.
    assert {request.headers["X-Vault-Namespace"] for request in relay.requests} == {"team/a"}


def test_kv1_looks_again_before_it_writes(cli, incident, openai, vault_kv1_store):
    store = vault_kv1_store
    with store.relay() as relay:
        leak = incident([openai], [store])
        relay.is_write = lambda r: r.method == "GET" and "/sys/" not in r.path
        edits = {}

        def edit_after_each_early_read(request):
            reply = relay.forward(request)
            if openai.changes and len(edits) < 3:
                edits[f"RIVAL_{len(edits)}"] = "first"
                store.put(edits)
            return reply

        relay.intercept = edit_after_each_early_read
        held = leak.assert_rotated(cli.rotate(expect=0))

    assert len(edits) == 3
    assert held.items() >= edits.items()


def test_the_usual_token_is_used_and_kept_from_hooks(cli, incident, openai, vault_store):
    leak = incident([openai], [vault_store])
    entry = {"type": "vault-kv", "address": vault_store.address, "path": f"/{vault_store.path}/"}
    cli.configure([openai], [{**entry, "check": ["sh", "-c", 'test -z "$VAULT_TOKEN"']}])
    cli.secrets.add(vault_store.token)
    leak.assert_rotated(cli.rotate(env={"VAULT_TOKEN": vault_store.token}, expect=0))


def test_a_path_stays_text_in_the_url(cli, incident, openai, vault, vault_store):
    vault_store.path += " #1?"
    vault_store.api_path += "%20%231%3F"
    vault_store.token = vault.root_token
    vault_store.replace({"A": "b"})
    leak = incident([openai], [vault_store])
    assert cli.rotate(expect=0).states == ["rotated"]
    held = vault_store.fields_in(vault.api("GET", vault_store.api_path))
    assert held != leak.deployed
    assert openai.works(held)


def test_a_deleted_secret_is_not_revived(cli, incident, openai, vault, vault_store):
    incident([openai], [vault_store])
    vault.api("DELETE", vault_store.api_path)
    assert "the latest version of the secret is deleted" in complaint(cli)


def test_a_missing_right_is_found_with_the_policy_to_add(cli, incident, openai, vault_store):
    incident([openai], [vault_store])
    vault_store.allow("read")
    said = complaint(cli)
    assert "may read the secret but not write it" in said
    assert vault_store.api_path in said


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"path": "absent"}, "Vault has no secret at secret/data/absent"),
        ({"mount": "secret/data"}, "the engine is mounted at secret/, not at secret/data"),
        ({"mount": "cubbyhole"}, "no KV engine is mounted at cubbyhole"),
        ({"token": {"command": ["echo", "not-the-token"]}}, "Vault denied permission"),
    ],
)
def test_a_wrong_setting_is_named(cli, incident, openai, vault, vault_store, settings, words):
    vault_store.token = vault.root_token
    incident([openai], [vault_store], **settings)
    assert words in complaint(cli)


def test_a_missing_token_is_a_mistake_in_the_configuration(cli, incident, openai, vault_store):
    incident([openai], [vault_store], token={"env": "UNSET"})
    assert "cannot get the Vault token" in cli.rotate(expect=2).err


@pytest.mark.parametrize(
    "settings", [{"path": "a/../b"}, {"mount": "/"}, {"namespace": "a\r\nX-Other: b"}]
)
def test_a_malformed_path_is_refused(cli, incident, openai, vault_store, settings):
    incident([openai], [vault_store], **settings)
    assert f"`{next(iter(settings))}`" in cli.rotate(expect=2).err
    assert not openai.changes


@pytest.mark.parametrize(("status", "words"), [(307, "redirected"), (400, "HTTP 400")])
def test_a_refused_write_is_explained_without_its_body(
    cli, incident, openai, vault_store, status, words
):
    with vault_store.relay() as relay:
        leak = incident([openai], [vault_store])
        relay.intercept = lambda request: (status, b'{"errors": ["some other secret"]}')
        cli.secrets.add("some other secret")
        assert words in cli.rotate(expect=1).out
    leak.assert_untouched()


def test_a_token_that_an_agent_replaced_is_read_again(cli, incident, openai, vault, vault_store):
    sink = cli.folder / "sink"

    def log_in_again(request):
        if sink.read_text() == first:
            vault.api("POST", "auth/token/revoke", {"token": first})
            vault_store.issue_token()
            sink.write_text(vault_store.token)
        return relay.forward(request)

    with vault_store.relay() as relay:
        first = vault_store.token
        sink.write_text(first)
        leak = incident([openai], [vault_store], token={"file": str(sink)})
        relay.intercept = log_in_again
        result = cli.rotate(expect=0)

    leak.assert_rotated(result)
    assert [write.headers["X-Vault-Token"] for write in relay.writes] == [first, vault_store.token]


def test_the_namespace_comes_from_the_environment(cli, incident, openai, vault_store):
    def sent(value, expect=3):
        relay.requests.clear()
        cli.run("plan", cli.report, env={"VAULT_NAMESPACE": value}, expect=expect)
        return {request.headers.get("X-Vault-Namespace") for request in relay.requests}

    with vault_store.relay() as relay:
        leak = incident([openai], [vault_store])
        assert sent("admin") == {"admin"}
        assert sent("/") == {None}
        assert sent("a\nX-Other: b", expect=2) == set()
        leak.configure(namespace="team")
        assert sent("admin") == {"team"}


def test_the_ca_comes_from_the_environment(cli, incident, openai, vault_store):
    ca, key = cli.folder / "ca.crt", cli.folder / "ca.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=v -addext subjectAltName=IP:127.0.0.1"
    output(program("openssl"), *request.split(), "-out", ca, "-keyout", key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ca, key)
    relay = vault_store.relay()
    relay.server.socket = tls.wrap_socket(relay.server.socket, server_side=True)
    with relay:
        leak = incident([openai], [vault_store], address=relay.url.replace("http:", "https:"))
        assert "certificate" in complaint(cli)
        leak.assert_rotated(cli.rotate(env={"VAULT_CACERT": str(ca)}, expect=0))
