"""The kubernetes store's own behaviour, on a real API server. The tests play the controllers."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from services.command import script
from services.common import BINARY, program, wait_until
from services.kubernetes import Workload, encode
from services.server import output

pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.fixture
def store(kubernetes_store):
    return kubernetes_store


@pytest.fixture
def leak(cli, incident, openai, kubernetes, store):
    cli.secrets.add(kubernetes.rotator_token)
    return incident([openai], [store])


def plan(cli, expect=3):
    result = cli.run("plan", cli.report, "--json", expect=expect)
    return result.out + result.err


def configure_without_kubeconfig(cli, openai, store, **more):
    entry = {"type": "kubernetes", "namespace": store.namespace, "secret": "agent", **more}
    cli.configure([openai], [entry | {"reload": "none"}])


def exec_plugin(folder, status, **more):
    """A kubeconfig user whose plugin notes each call and prints this status."""
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    (folder / "credential.json").write_text(json.dumps(credential))
    body = 'echo "$1 $REGION ${CLOUD_TOKEN-} $KUBERNETES_EXEC_INFO" >>calls\ncat credential.json'
    command = script(folder / "login", body)
    env = [{"name": "REGION", "value": "north"}]
    return {"exec": {"apiVersion": version, "command": command, "args": ["a"], "env": env, **more}}


@pytest.mark.sanitized
def test_binary_values_and_metadata_are_kept(cli, leak, kubernetes, store):
    store.put({"keystore.p12": bytes(range(256)).decode(errors="surrogateescape"), "empty": ""})
    labels = {"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}}
    before = kubernetes.api("PATCH", store.secret, labels)

    fresh = leak.assert_rotated(cli.rotate(expect=0))["OPENAI_API_KEY"]

    after = kubernetes.api("GET", store.secret)
    for secret in (before, after):
        del secret["metadata"]["resourceVersion"], secret["metadata"]["managedFields"]
    before["data"]["OPENAI_API_KEY"] = encode(fresh)
    assert after == before


@pytest.mark.parametrize("field", ["data", "stringData"])
def test_a_copy_in_the_last_applied_annotation_is_reported(cli, leak, kubernetes, store, field):
    values = {k: encode(v) if field == "data" else v for k, v in leak.leaked.items()}
    manifest = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "agent"}, field: values}
    kubernetes.kubectl("apply", "-n", store.namespace, "-f", "-", stdin=json.dumps(manifest))

    result = cli.rotate(expect=0)

    leak.assert_rotated(result)
    assert "last-applied-configuration" in " ".join(result.credential("OPENAI_API_KEY")["warnings"])


def test_an_error_body_is_never_shown(cli, leak, store):
    with store.relay() as relay:
        relay.intercept = lambda request: (422, b'{"message": "holds some other secret"}')
        cli.secrets.add("some other secret")
        assert "HTTP 422" in cli.rotate(expect=1).out
    leak.assert_untouched()


def test_plan_finds_an_immutable_secret(cli, leak, kubernetes, store):
    kubernetes.api("PATCH", store.secret, {"immutable": True})
    assert "the Secret is immutable" in plan(cli, expect=1)


def test_plan_finds_a_missing_right(cli, leak, kubernetes, store):
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    kubernetes.api("PATCH", store.role, {"rules": rules})
    wait_until(lambda: not store.rotator_may("patch"), "the Role to change")
    assert "cannot patch secret/agent: permission denied" in plan(cli, expect=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"secret": "../pods"},
        {"namespace": "Prod"},
        {"restart": ["pod/agent"]},
        {"restart": ["agent"]},
        {"service_account": "/token"},
    ],
)
def test_a_malformed_setting_is_refused(cli, leak, settings):
    leak.configure(**settings)
    assert f"`{next(iter(settings))}`" in cli.rotate(expect=2).err


@pytest.mark.sanitized
def test_logs_in_with_files_beside_the_kubeconfig(cli, leak, kubernetes, store):
    trust = {"certificate-authority-data": "", "certificate-authority": kubernetes.ca.name}
    user = {"client-certificate": "rotator.crt", "client-key": "rotator.key"}
    store.log_in(user, **trust)
    plan(cli)

    (kubernetes.folder / "rotator.token").write_text(kubernetes.rotator_token + "\n")
    store.log_in({"tokenFile": "rotator.token"}, server=kubernetes.address + "/")
    plan(cli)


def test_logs_in_with_a_kubeconfig_that_kubectl_wrote(cli, leak, openai, kubernetes, store):
    (cli.folder / "home/.kube").mkdir()
    config = ["config", f"--kubeconfig={cli.folder}/home/.kube/config"]
    trust = [f"--server={kubernetes.address}", f"--certificate-authority={kubernetes.ca}"]
    pair = [
        f"--client-certificate={kubernetes.client_certificate}",
        f"--client-key={kubernetes.client_key}",
    ]
    kubernetes.kubectl(*config, "set-cluster", "here", "--embed-certs", *trust)
    kubernetes.kubectl(*config, "set-credentials", "me", "--embed-certs", *pair)
    kubernetes.kubectl(*config, "set-context", "1", "--cluster=here", "--user=me")
    configure_without_kubeconfig(cli, openai, store)
    assert "the kubeconfig chooses no context" in plan(cli, expect=2)

    configure_without_kubeconfig(cli, openai, store, context="1")
    leak.assert_rotated(cli.rotate(expect=0))


def test_the_first_of_several_kubeconfigs_wins(cli, leak, openai, kubernetes, store):
    first = cli.folder / "first.json"
    users = [{"name": "me", "user": {"token": kubernetes.rotator_token}}]
    first.write_text(json.dumps({"users": users}))
    store.log_in({"token": "an-outdated-token"})
    configure_without_kubeconfig(cli, openai, store)

    cli.env["KUBECONFIG"] = f"{first}:{cli.folder}/absent::{store.kubeconfig}"
    plan(cli)
    cli.env["KUBECONFIG"] = f"{store.kubeconfig}:{first}"
    assert "does not accept the login" in plan(cli, expect=1)


@pytest.mark.sanitized
def test_logs_in_as_the_pod(cli, leak, openai, kubernetes, store):
    configure_without_kubeconfig(cli, openai, store)
    assert "found no kubeconfig, and this is not a pod" in plan(cli, expect=2)

    account = cli.folder / "serviceaccount"
    account.mkdir()
    cli.env["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
    cli.env["KUBERNETES_SERVICE_PORT"] = str(kubernetes.port)
    configure_without_kubeconfig(cli, openai, store, service_account=str(account))
    assert "automountServiceAccountToken" in plan(cli, expect=2)

    shutil.copy(kubernetes.ca, account / "ca.crt")
    (account / "token").write_text(store.service_account_token())
    leak.assert_rotated(cli.rotate(expect=0))


def test_finds_the_service_account_where_a_pod_has_it(cli, leak, openai, kubernetes, store):
    account = cli.folder / "serviceaccount"
    account.mkdir()
    shutil.copy(kubernetes.ca, account / "ca.crt")
    (account / "token").write_text(store.service_account_token())
    configure_without_kubeconfig(cli, openai, store)
    pod = ["--dev-bind", "/", "/", "--tmpfs", "/run"]
    pod += ["--ro-bind", account, "/run/secrets/kubernetes.io/serviceaccount"]
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kubernetes.port)}

    output(program("bwrap"), *pod, BINARY, "rotate", cli.report, "--yes", env={**cli.env, **env})

    assert openai.works(store.get())
    assert not openai.works(leak.leaked)


@pytest.mark.sanitized
def test_an_exec_plugin_runs_once_with_what_it_asks_for(cli, leak, kubernetes, store):
    expiry = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    status = {"token": kubernetes.rotator_token, "expirationTimestamp": expiry}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}]
    store.log_in(exec_plugin(cli.folder, status, provideClusterInfo=True), extensions=extensions)
    leak.configure(pass_env=["CLOUD_TOKEN"])

    leak.assert_rotated(cli.rotate(env={"CLOUD_TOKEN": "Zk3v9QmX7pLw2RtY"}, expect=0))

    (call,) = (cli.folder / "calls").read_text().splitlines()
    *words, info = call.split(" ", 3)
    assert words == ["a", "north", "Zk3v9QmX7pLw2RtY"]
    cluster = {"server": kubernetes.address, "config": {"audience": "x"}}
    cluster["certificate-authority-data"] = encode(kubernetes.ca.read_text())
    assert json.loads(info)["spec"] == {"interactive": False, "cluster": cluster}


def test_an_exec_plugin_runs_again_when_its_certificate_expires(cli, leak, kubernetes, store):
    status = {
        "clientCertificateData": kubernetes.client_certificate.read_text(),
        "clientKeyData": kubernetes.client_key.read_text(),
        "expirationTimestamp": "2001-01-01T00:00:00Z",
    }
    store.log_in(exec_plugin(cli.folder, status))
    plan(cli)
    assert len((cli.folder / "calls").read_text().splitlines()) > 1


def test_a_login_that_lapses_during_the_run_is_renewed(cli, leak, kubernetes, store):
    with store.relay() as relay:

        def lapse(request):
            relay.intercept = relay.forward
            return 401, b"{}"

        store.log_in(exec_plugin(cli.folder, {"token": kubernetes.rotator_token}), server=relay.url)
        relay.intercept = lapse
        leak.assert_rotated(cli.rotate(expect=0))
    assert len((cli.folder / "calls").read_text().splitlines()) == 2


@pytest.mark.sanitized
def test_an_unusable_kubeconfig_is_explained(cli, leak, kubernetes, store):
    token = {"token": kubernetes.rotator_token}
    cases = [
        (token, {"insecure-skip-tls-verify": True}, "sets insecure-skip-tls-verify"),
        (token, {"server": ""}, "has no server"),
        (token, {"certificate-authority-data": "?"}, "is not base64"),
        (token, {"certificate-authority-data": "", "certificate-authority": "gone"}, "gone"),
        ({**token, "as": "admin"}, {}, "sets as"),
        ({"auth-provider": {"name": "oidc"}}, {}, "sets auth-provider"),
        ({"client-key": "rotator.key"}, {}, "needs both"),
        ({"exec": {"command": "true", "interactiveMode": "Always"}}, {}, "needs a terminal"),
        ({"exec": {"command": "true", "args": [{}]}}, {}, "args that are text"),
    ]
    for user, cluster, words in cases:
        store.log_in(user, **cluster)
        assert words in plan(cli, expect=2)
    for command, words in [("true", "printed no ExecCredential"), ("false", "with status 1")]:
        store.log_in({"exec": {"command": command}})
        assert words in plan(cli, expect=1)

    store.kubeconfig.write_text(f"token: [{kubernetes.rotator_token}\n")
    assert "not valid YAML" in plan(cli, expect=2)
    store.kubeconfig.write_text(yaml.dump({**kubernetes.kubeconfig(token), "users": None}))
    assert "the kubeconfig has no user" in plan(cli, expect=2)


def test_a_server_with_another_certificate_gets_nothing(cli, leak, kubernetes, store):
    other = {"certificate-authority-data": encode(kubernetes.client_certificate.read_text())}
    store.log_in({"token": kubernetes.rotator_token}, **other)
    assert "certificate" in plan(cli, expect=1)


def restarted(workload, generation):
    wait_until(lambda: workload.generation() == generation, f"generation {generation}")


@pytest.mark.sanitized
@pytest.mark.parametrize("entry", ["deployment/agent", "sts/agent", "daemonsets.apps/agent"])
def test_revocation_waits_for_the_rollout(cli, leak, openai, store, entry):
    kind = {"de": "deployment", "st": "statefulset", "da": "daemonset"}[entry[:2]]
    workload = Workload(store, kind)
    leak.configure(restart=[entry])
    with store.relay() as relay:

        def outlast_two_looks():
            seen = len(relay.requests)
            wait_until(lambda: len(relay.requests) >= seen + 2, "credturn to look again")
            assert openai.works(leak.leaked)

        process = cli.start("rotate", cli.report, "--yes", "--json")
        restarted(workload, 2)
        assert store.get() != leak.deployed
        outlast_two_looks()  # the status is complete, but of the generation before
        workload.report(2, updated=1)
        outlast_two_looks()
        workload.report(2, ready=1)
        outlast_two_looks()
        workload.report(2)
        leak.assert_rotated(cli.finish(process, expect=0))
    assert workload.generation() == 2


@pytest.mark.parametrize("trouble", ["progress deadline", "undid the restart"])
def test_a_failed_rollout_is_rolled_back_and_restarted(cli, leak, kubernetes, store, trouble):
    workload = Workload(store, "deployment")
    leak.configure(restart=["deployment/agent"])
    process = cli.start("rotate", cli.report, "--yes", "--json", "--privileges", "keep")
    restarted(workload, 2)

    if trouble == "progress deadline":
        stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
        workload.report(2, updated=1, conditions=[stalled])
        last = 3
    else:
        undo = {"spec": {"template": {"metadata": {"annotations": None}}}}
        kubernetes.api("PATCH", workload.path, undo)
        last = 4
    restarted(workload, last)
    assert store.get() == leak.deployed
    workload.report(last, conditions=[])

    assert trouble in cli.finish(process, expect=1).out
    leak.assert_untouched()


def test_a_rollout_that_never_ends_revokes_nothing(cli, leak, openai, store):
    Workload(store, "deployment")
    leak.configure(restart=["deployment/agent"], restart_timeout="200ms")
    assert "restart_timeout" in cli.rotate("--privileges", "keep", expect=1).out
    assert store.get() == leak.deployed
    assert openai.works(leak.leaked)


@pytest.mark.parametrize("set_back", [False, True])
def test_a_resumed_run_restarts_again_only_if_it_writes_again(cli, leak, store, set_back):
    workload = Workload(store, "deployment")
    leak.configure(restart=["deployment/agent"], restart_timeout="20s")
    process = cli.start("rotate", cli.report, "--yes")
    restarted(workload, 2)
    process.kill()
    cli.finish(process)
    if set_back:
        store.put(leak.deployed)
    last = 3 if set_back else 2
    workload.report(last)

    leak.assert_rotated(cli.run("resume", "--json", expect=0))
    assert workload.generation() == last


def test_a_resumed_run_that_cannot_look_ahead_restarts_again(cli, leak, store):
    workload = Workload(store, "deployment")
    leak.configure(restart=["deployment/agent"], restart_timeout="20s")
    with store.relay() as relay:
        process = cli.start("rotate", cli.report, "--yes")
        restarted(workload, 2)
        process.kill()
        cli.finish(process)
        store.put(leak.deployed)
        workload.report(3)
        outage = [(503, b"")] * 4  # one read, with its retries
        relay.answer = lambda request: (
            outage.pop() if outage and "/secrets/" in request.path else relay.forward(request)
        )
        leak.assert_rotated(cli.run("resume", "--json", expect=0))
    assert workload.generation() == 3


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("deployment", {"paused": True}, "it is paused"),
        ("daemonset", {"updateStrategy": {"type": "OnDelete"}}, "OnDelete"),
        ("statefulset", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, "partition"),
        ("deployment", None, "cannot get deployment/agent: there is none"),
    ],
)
def test_plan_finds_a_workload_that_cannot_roll(cli, leak, store, kind, spec, words):
    if spec:
        Workload(store, kind, **spec)
    leak.configure(restart=[f"{kind}/agent"])
    assert words in plan(cli, expect=1)
