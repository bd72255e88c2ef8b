"""Secrets that a controller owns, on a real API server. The tests play the controllers."""

import hashlib
import json
import threading
from contextlib import contextmanager

import pytest
from services.common import wait_until
from services.postgres import part
from services.relay import Hooks

pytestmark = pytest.mark.xdist_group("kubernetes")

HASH = "reconcile.external-secrets.io/data-hash"


def owned_by(version, kind):
    owner = {"apiVersion": version, "kind": kind, "name": "shop", "uid": "1", "controller": True}
    return {"ownerReferences": [owner]}


HELM = {"annotations": {"meta.helm.sh/release-name": "shop"}}
ARGO = {"annotations": {"argocd.argoproj.io/tracking-id": "shop:/Secret:prod/agent"}}
# External Secrets copies the annotations of its resource, which Helm deployed.
EXTERNAL = owned_by("external-secrets.io/v1", "ExternalSecret") | HELM
SLOW = {
    "Sealed Secrets (shop)": owned_by("bitnami.com/v1alpha1", "SealedSecret"),
    "Helm (shop)": HELM,
    "Argo CD (shop)": ARGO,
    "Flux (shop)": {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}},
    "Vending (shop)": owned_by("example.test/v1", "Vending"),
}


@pytest.fixture
def secret(cli, kubernetes, kubernetes_store):
    cli.secrets.add(kubernetes.rotator_token)
    return kubernetes_store


def mark(secret, metadata):
    secret.cluster.api("PATCH", secret.secret, {"metadata": metadata})


def configure(leak, secret, **settings):
    """Gives the settings to the Secret's store alone."""
    entries = [
        {"reload": "none", **store.config(), **(settings if store is secret else {})}
        for store in leak.stores
    ]
    leak.cli.configure(leak.providers, entries)


@contextmanager
def controller(secret, source, is_due):
    """Copies `source()` to the Secret whenever `is_due` of it says so."""
    stop = threading.Event()

    def reconcile(always=False):
        now = secret.cluster.api("GET", secret.secret)
        if always or is_due(now):
            secret.put(source())
            data = secret.cluster.api("GET", secret.secret)["data"]
            mark(secret, {"annotations": {"synced": digest(data)} | hashed(now, data)})

    def run():
        while not stop.wait(0.05):
            reconcile()

    reconcile(always=True)
    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def digest(data):
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def hashed(now, data):
    owners = now["metadata"].get("ownerReferences", [])
    return {HASH: digest(data)} if owners == EXTERNAL["ownerReferences"] else {}


def hash_is_off(now):
    return now["metadata"]["annotations"][HASH] != digest(now["data"])


def was_edited(now):
    return now["metadata"]["annotations"]["synced"] != digest(now["data"])


def wrote_data(secret):
    fields = secret.cluster.api("GET", secret.secret)["metadata"]["managedFields"]
    return any(each["manager"] == "credturn" and "f:data" in each["fieldsV1"] for each in fields)


def says(cli, command, *arguments, expect):
    return " ".join(cli.run(command, *arguments, expect=expect).out.split())


@pytest.mark.parametrize("order", [1, -1])
def test_the_source_is_written_first(cli, incident, postgres, secret, command_store, order):
    leak = incident([postgres], [secret, command_store][::order])
    mark(secret, EXTERNAL)
    at_reload = []
    with Hooks() as hooks, controller(secret, command_store.get, hash_is_off):
        configure(leak, secret, reload=hooks.command(lambda: not at_reload.append(secret.get())))
        assert "wait for External Secrets (shop) to" in says(cli, "plan", cli.report, expect=3)
        assert "External Secrets (shop) owns it" in says(cli, "doctor", expect=None)
        result = cli.rotate(expect=0)
    assert at_reload == [leak.assert_rotated(result)] and not wrote_data(secret)


def test_force_sync_hurries_external_secrets(cli, incident, openai, secret, command_store):
    api = secret.cluster.api
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    spec = {"group": "external-secrets.io", "scope": "Namespaced"}
    spec["names"] = {"plural": "externalsecrets", "kind": "ExternalSecret"}
    spec["versions"] = [version | {"schema": {"openAPIV3Schema": anything}}]
    kind = {"metadata": {"name": "externalsecrets.external-secrets.io"}, "spec": spec}
    api("POST", "apis/apiextensions.k8s.io/v1/customresourcedefinitions", kind)
    secret.cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    all_of_them = f"apis/external-secrets.io/v1/namespaces/{secret.namespace}/externalsecrets"
    resource = {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret"}
    api("POST", all_of_them, resource | {"metadata": {"name": "shop"}})
    rule = {"apiGroups": [spec["group"]], "resources": ["externalsecrets"], "verbs": ["patch"]}
    api("PATCH", secret.role, {"rules": [*api("GET", secret.role)["rules"], rule]})
    leak = incident([openai], [secret, command_store])
    mark(secret, EXTERNAL)

    def is_forced(_):
        return "force-sync" in api("GET", f"{all_of_them}/shop")["metadata"].get("annotations", {})

    with controller(secret, command_store.get, is_forced):
        leak.assert_rotated(cli.rotate(expect=0))


def test_a_failed_check_rolls_back_the_source_too(cli, incident, openai, secret, command_store):
    leak = incident([openai], [secret, command_store])
    mark(secret, EXTERNAL)
    configure(leak, secret, check=["false"])
    with controller(secret, command_store.get, hash_is_off):
        cli.rotate("--privileges", "keep", expect=1)
        wait_until(lambda: not hash_is_off(secret.cluster.api("GET", secret.secret)), "the sync")
    leak.assert_untouched()


def test_without_its_source_it_is_refused(cli, incident, openai, secret):
    leak = incident([openai], [secret])
    mark(secret, EXTERNAL)
    done = cli.rotate().credential("OPENAI_API_KEY")
    assert done["state"] == "refused" and "External Secrets (shop) owns" in done["error"]
    assert "add its source" in says(cli, "doctor", expect=1)
    assert not openai.changes
    leak.assert_untouched()


def test_a_store_that_is_not_the_source(cli, incident, openai, secret, command_store):
    leak = incident([openai], [secret, command_store])
    mark(secret, EXTERNAL)
    configure(leak, secret, sync_timeout="1s")
    with controller(secret, lambda: leak.deployed, hash_is_off):
        assert "did not bring the new value" in cli.rotate(expect=1).out
    leak.assert_untouched()


@pytest.mark.parametrize("owner", SLOW)
def test_a_slow_owners_source_is_open(cli, incident, openai, secret, owner):
    leak = incident([openai], [secret])
    mark(secret, SLOW[owner])
    configure(leak, secret, sync_timeout="0s")
    assert f"which {owner} owns" in says(cli, "plan", cli.report, expect=3)
    assert f"{owner} owns it" in says(cli, "doctor", expect=None)

    result = cli.rotate(expect=3)

    leak.assert_rotated(result)
    (work,) = result.credential("OPENAI_API_KEY")["open_work"]
    assert work.startswith(f"{owner} owns") and work in cli.run("status", "--json", expect=3).out
    cli.run("ack", "OPENAI_API_KEY", "--note", "deployed", expect=0)
    cli.leak(secret.get())
    cli.rotate(expect=3)


def test_a_slow_owner_that_brings_the_value(cli, incident, openai, secret, command_store):
    leak = incident([openai], [secret, command_store])
    mark(secret, ARGO)
    with controller(secret, command_store.get, lambda _: True):
        leak.assert_rotated(cli.rotate(expect=0))
    assert "Argo CD" not in cli.run("status", "--json", expect=0).out


def test_an_unproven_source_is_acknowledged_once(cli, incident, openai, secret, command_store):
    leak = incident([openai], [secret, command_store])
    mark(secret, HELM)
    configure(leak, secret, sync_timeout="0s")
    result = cli.rotate(expect=3)
    leak.assert_rotated(result)
    assert "unless it deploys command" in result.credential("OPENAI_API_KEY")["open_work"][0]
    cli.run("ack", "OPENAI_API_KEY", "--note", "that is the source", expect=0)
    cli.leak(secret.get())
    assert cli.rotate(expect=0).states == ["rotated"]


def test_self_heal_is_seen_before_the_revocation(cli, incident, openai, secret):
    leak = incident([openai], [secret])
    mark(secret, ARGO)

    def heals_late(now):
        return was_edited(now) and not threading.Event().wait(1)

    with controller(secret, lambda: leak.deployed, heals_late):
        assert "back to the old credential" in cli.rotate(expect=1).out
    leak.assert_untouched()


def test_cloudnative_pg_keeps_the_user(cli, incident, postgres, secret):
    leak = incident([postgres], [secret])
    mark(secret, owned_by("postgresql.cnpg.io/v1", "Cluster"))
    assert "which CloudNativePG (shop) owns" in says(cli, "plan", cli.report, expect=3)
    fresh = leak.assert_rotated(cli.rotate(expect=0))["DATABASE_URL"]
    assert part(fresh, "user") == part(leak.leaked["DATABASE_URL"], "user")
