"""A real kube-apiserver on etcd, Secrets in it, and a stand-in for the workload controllers."""

import base64
import json
import secrets
import ssl
from pathlib import Path
from typing import Any

import yaml

from services.common import Variables, free_port, listens, program, wait_until
from services.relay import Relay, Reply, Request
from services.server import Server, call, output

ROTATOR = "rotator"


def encode(value: str | bytes) -> str:
    return base64.b64encode(value.encode() if isinstance(value, str) else value).decode()


class Kubernetes(Server):
    """The user `rotator` has a token and a client certificate, and no rights until it is bound."""

    def start(self) -> None:
        self.port = free_port()
        self.address = f"https://127.0.0.1:{self.port}"
        self.admin_token, self.rotator_token = secrets.token_hex(16), secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(
            f"{self.admin_token},admin,1,system:masters\n{self.rotator_token},{ROTATOR},2\n"
        )
        self.ca, key = self.self_signed("server", "-addext", "subjectAltName=IP:127.0.0.1")
        self.client_certificate, self.client_key = self.self_signed(ROTATOR)
        self.tls = ssl.create_default_context(cafile=self.ca)
        self.admin_kubeconfig = self.folder / "admin.yaml"
        self.admin_kubeconfig.write_text(yaml.dump(self.kubeconfig({"token": self.admin_token})))
        argv = [
            program("kube-apiserver", "stores"),
            f"--etcd-servers={self.start_etcd()}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--tls-cert-file={self.ca}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={self.client_certificate}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.address}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        ]
        self.launch(argv, lambda: self.api("GET", "readyz") == b"ok")

    def start_etcd(self) -> str:
        port = free_port()
        clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        argv = [
            program("etcd", "stores"),
            "--data-dir=etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        ]
        self.launch(argv, lambda: listens(port))
        return clients

    def self_signed(self, name: str, *more: str) -> tuple[Path, Path]:
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *more]
        output(program("openssl"), *request, "-out", certificate, "-keyout", key)
        return certificate, key

    def kubeconfig(self, user: dict[str, Any], **cluster: Any) -> dict[str, Any]:
        usual = {"server": self.address, "certificate-authority-data": encode(self.ca.read_text())}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "here", "user": "me"}}],
            "clusters": [{"name": "here", "cluster": {**usual, **cluster}}],
            "users": [{"name": "me", "user": user}],
        }

    def api(self, method: str, path: str, body: Any = None, token: str = "") -> Any:
        """A request, by default as the cluster's administrator."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token or self.admin_token}", "Content-Type": kind}
        return call(method, f"{self.address}/{path}", headers, body, self.tls)

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        env = {"KUBECONFIG": str(self.admin_kubeconfig), "HOME": str(self.folder)}
        return output(program("kubectl", "stores"), *arguments, env=env, stdin=stdin)


class KubernetesStore:
    """An empty Secret `agent` in a new namespace, with the smallest Role for it."""

    def __init__(self, cluster: Kubernetes) -> None:
        self.cluster = cluster
        self.namespace = f"test-{secrets.token_hex(6)}"
        self.core = f"api/v1/namespaces/{self.namespace}"
        self.secret = f"{self.core}/secrets/agent"
        self.kubeconfig = cluster.folder / f"{self.namespace}.yaml"
        cluster.api("POST", "api/v1/namespaces", {"metadata": {"name": self.namespace}})
        cluster.api("POST", f"{self.core}/secrets", {"metadata": {"name": "agent"}})
        self.grant()
        self.log_in({"token": cluster.rotator_token})

    def grant(self) -> None:
        rbac = f"apis/rbac.authorization.k8s.io/v1/namespaces/{self.namespace}"
        self.role = f"{rbac}/roles/{ROTATOR}"
        rules = [
            {"apiGroups": [group], "resources": kinds, "resourceNames": ["agent"]}
            | {"verbs": ["get", "patch"]}
            for group, kinds in [
                ("", ["secrets"]),
                ("apps", ["deployments", "statefulsets", "daemonsets"]),
            ]
        ]
        subjects = [
            {"kind": "User", "name": ROTATOR},
            {"kind": "ServiceAccount", "name": ROTATOR, "namespace": self.namespace},
        ]
        named = {"metadata": {"name": ROTATOR}}
        binding = {"roleRef": {"kind": "Role", "name": ROTATOR}, "subjects": subjects}
        self.cluster.api("POST", f"{rbac}/roles", {**named, "rules": rules})
        self.cluster.api("POST", f"{rbac}/rolebindings", {**named, **binding})
        wait_until(lambda: self.rotator_may("get"), "the Role to take effect")

    def rotator_may(self, verb: str) -> bool:
        asked = {"namespace": self.namespace, "verb": verb, "resource": "secrets", "name": "agent"}
        review = {"spec": {"user": ROTATOR, "resourceAttributes": asked}}
        path = "apis/authorization.k8s.io/v1/subjectaccessreviews"
        return bool(self.cluster.api("POST", path, review)["status"]["allowed"])

    def log_in(self, user: dict[str, Any], **cluster: Any) -> None:
        """Write the kubeconfig that config() names."""
        self.kubeconfig.write_text(yaml.dump(self.cluster.kubeconfig(user, **cluster)))

    def service_account_token(self) -> str:
        accounts = f"{self.core}/serviceaccounts"
        self.cluster.api("POST", accounts, {"metadata": {"name": ROTATOR}})
        return str(self.cluster.api("POST", f"{accounts}/{ROTATOR}/token", {})["status"]["token"])

    def relay(self) -> Relay:
        """From now on config() points at the relay that this gives."""
        relay = Relay(
            self.cluster.address,
            lambda r: r.method == "PATCH" and "/secrets/" in r.path and "dryRun" not in r.path,
            self.cluster.tls,
        )
        self.log_in({"token": self.cluster.rotator_token}, server=relay.url)
        return relay

    def config(self) -> dict[str, Any]:
        return {
            "type": "kubernetes",
            "namespace": self.namespace,
            "secret": "agent",
            "kubeconfig": str(self.kubeconfig),
        }

    def admin_env(self) -> Variables:
        return {}

    def put(self, variables: Variables) -> None:
        """Bytes that are not UTF-8 travel as surrogates, here and in get()."""
        data = {k: encode(v.encode(errors="surrogateescape")) for k, v in variables.items()}
        self.cluster.api("PATCH", self.secret, {"data": data})

    def get(self) -> Variables:
        data = json.loads(self.cluster.kubectl("get", "--raw", f"/{self.secret}")).get("data", {})
        return {k: base64.b64decode(v).decode(errors="surrogateescape") for k, v in data.items()}


class Workload:
    """A workload `agent` of two pods. No controller runs, so the test reports its status."""

    def __init__(self, store: KubernetesStore, kind: str, **spec: Any) -> None:
        self.cluster, self.kind = store.cluster, kind
        collection = f"apis/apps/v1/namespaces/{store.namespace}/{kind}s"
        self.path = f"{collection}/agent"
        labels = {"app": "agent"}
        pod = {"containers": [{"name": "agent", "image": "agent"}]}
        spec |= {"selector": {"matchLabels": labels}}
        spec |= {"template": {"metadata": {"labels": labels}, "spec": pod}}
        spec |= {} if kind == "daemonset" else {"replicas": 2}
        self.cluster.api("POST", collection, {"metadata": {"name": "agent"}, "spec": spec})
        self.report(self.generation())

    def generation(self) -> int:
        return int(self.cluster.api("GET", self.path)["metadata"]["generation"])

    def report(self, generation: int, updated: int = 2, ready: int = 2, **more: Any) -> None:
        if self.kind == "daemonset":
            status = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2}
            status |= {"updatedNumberScheduled": updated}
            status |= {"numberReady": ready, "numberAvailable": ready}
        else:
            status = {"replicas": 2, "updatedReplicas": updated}
            status |= {"readyReplicas": ready, "availableReplicas": ready}
        patch = {"status": {**status, "observedGeneration": generation, **more}}
        self.cluster.api("PATCH", f"{self.path}/status", patch)


class Pods:
    """What a Deployment's pods hold: the Secret, as it was at the last rollout.

    A rollout ends only after credturn has looked and found it unfinished.
    """

    def __init__(self, store: KubernetesStore, relay: Relay, most_rollouts: int) -> None:
        self.store, self.workload = store, Workload(store, "deployment")
        self.held: Variables = {}
        self.rollouts, self.most_rollouts = 0, most_rollouts
        self.relay = relay
        relay.is_write = self.is_look
        relay.intercept = self.look

    def is_look(self, request: Request) -> bool:
        return request.method == "GET" and request.path == f"/{self.workload.path}"

    def look(self, request: Request) -> Reply:
        reply = self.relay.forward(request)
        seen = json.loads(reply[1])
        if behind := seen["metadata"]["generation"] - seen["status"]["observedGeneration"]:
            self.held = self.store.get()
            self.rollouts += behind
            self.workload.report(seen["metadata"]["generation"])
        return reply

    def put(self, variables: Variables) -> None:
        self.held, self.rollouts = dict(variables), 0

    def get(self) -> Variables:
        assert self.rollouts <= self.most_rollouts
        return self.held
