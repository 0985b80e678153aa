"""kubectl and taint-auditor, side by side on one kubeconfig."""

import base64
import errno
import json
import os
import pty
import select
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import kubernetes
import pytest
import trustme
import yaml

from auditor.inventory.sources.cluster.api import Api
from auditor.inventory.sources.cluster.credentials import Credentials
from auditor.util.errors import AuditError
from tests.support.cluster import started
from tests.support.objects import guarded
from tests.support.proxy import Handler
from tests.support.run import COMMAND, codes, write

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC = "client.authentication.k8s.io/v1"
SECRET = "s3cr3t"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, controllers=False) as cluster:
        cluster.create(guarded())
        yield cluster


@pytest.fixture(autouse=True)
def own_kubeconfig(monkeypatch, empty_folder):
    monkeypatch.setenv("KUBECONFIG", "config")


def kubectl(*arguments):
    return subprocess.run(["kubectl", *arguments], input="", capture_output=True, text=True)


def ask_kubectl():
    """Whom the server takes kubectl for, or None if it fails."""
    done = kubectl("create", "--raw", REVIEWS, "-f", write("review.json", REVIEW))
    return None if done.returncode else json.loads(done.stdout)["status"]["userInfo"]


def ask_auditor():
    reply = Api(Credentials(None, None), 10).request("POST", REVIEWS, REVIEW)
    return json.loads(reply)["status"]["userInfo"]


def agreed():
    theirs = ask_kubectl()
    assert ask_auditor() == theirs
    return theirs


def refused():
    assert ask_kubectl() is None
    with pytest.raises(AuditError) as caught:
        ask_auditor()
    assert SECRET not in str(caught.value)
    return str(caught.value)


def sections(plane, user=None, **server):
    return json.loads(plane.kubeconfig(credentials=user, **server).read_text())


def configure(plane, user, **server):
    return write("config", sections(plane, user, **server))


def encoded(data):
    return base64.b64encode(data).decode()


def test_impersonation(cluster):
    plane = cluster.plane
    extra = {"example.com/scopes": ["a", "b, c"]}
    acting = {"as": "zoë", "as-uid": "7", "as-groups": ["a, b", "c"], "as-user-extra": extra}
    configure(plane, {"token": plane.tokens["admin"], **acting})
    groups = ["a, b", "c", "system:authenticated"]
    assert agreed() == {"username": "zoë", "uid": "7", "groups": groups, "extra": extra}
    assert "Forbidden" in kubectl("get", "nodes").stderr
    assert "cluster-forbidden" in codes(cluster.scan(kubeconfig="config", code=3))

    acting["as-groups"].append("system:masters")
    configure(plane, {"token": plane.tokens["admin"], **acting})
    assert kubectl("get", "nodes", "-o", "name").stdout == "node/r1\n"
    assert cluster.scan(kubeconfig="config", code=0).coverage.nodes == 1

    configure(plane, {"token": plane.tokens["admin"], "as-groups": ["c"]})
    assert "need `as`" in refused()


def test_files_merge_and_empty_ones_are_passed_over(cluster, monkeypatch):
    first = sections(cluster.plane, {"token": cluster.plane.tokens["tenant"]})
    later = sections(cluster.plane, {"token": cluster.plane.tokens["admin"], "as": "other"})
    files = [
        write("empty", ""),
        "",
        "absent",
        write("comment", "# nothing yet\n"),
        write("nulls", "clusters: null\nusers:\ncurrent-context: ''\npreferences: {}\n"),
        *(write(key, {key: first[key]}) for key in ("users", "current-context", "contexts")),
        write("later", later | {"current-context": "other"}),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert agreed()["username"] == "tenant"
    write("users", {"users": first["users"] * 2})
    assert "same name" in refused()


def test_the_last_of_a_repeated_key_wins_and_a_time_is_text(cluster):
    first, last = (
        sections(cluster.plane, {"token": cluster.plane.tokens["admin"], "as": name})
        for name in ("first", "TIME")
    )
    joined = yaml.safe_dump(first) + yaml.safe_dump(last)
    write("config", joined.replace("TIME", "2020-01-01T00:00:00Z"))
    assert agreed()["username"] == "2020-01-01T00:00:00Z"
    write("config", f"users:\n- user: {{password: *{SECRET}}}\n")
    assert "line 2: invalid YAML" in refused()


def script(path, text):
    Path(write(path, f"#!{sys.executable} -S\nimport json, os, sys\n{text}\n")).chmod(0o755)


def answer(**status):
    return (
        f"print({json.dumps({'apiVersion': EXEC, 'kind': 'ExecCredential', 'status': status})!r})"
    )


def plugin(mode="Never", **settings):
    return {"exec": {"apiVersion": EXEC, "command": "./login", "interactiveMode": mode} | settings}


@pytest.mark.parametrize("form", ["files", "inline", "tokenFile", "plugin", "plugin certificate"])
def test_paths_are_relative_to_the_file_that_defines_the_entry(cluster, monkeypatch, form):
    plane = cluster.plane
    issued = plane.authority.issue_cert("tenant", common_name="tenant")
    certificate, key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    write("users/tls.crt", certificate)
    write("users/tls.key", key)
    write("users/token", plane.tokens["tenant"] + "\n")
    write("clusters/ca.pem", plane.ca_file.read_bytes())
    script("users/login", answer(token=plane.tokens["tenant"]))
    pair = {"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()}
    script("users/bin/login", answer(**pair))
    user = {
        "files": {"client-certificate": "tls.crt", "client-key": "../users/tls.key"},
        "inline": {
            "client-certificate-data": encoded(certificate),
            "client-key-data": encoded(key),
        },
        "tokenFile": {"tokenFile": "token", "token": plane.tokens["admin"]},
        "plugin": plugin(),
        "plugin certificate": plugin(command="bin/login"),
    }[form]
    config = sections(plane, user, certificate_authority="ca.pem")
    files = [write(f"{key}/config", {key: config.pop(key)}) for key in ("clusters", "users")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([write("config", config), *files]))
    assert agreed()["username"] == "tenant"


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"token": f"{SECRET}\n{SECRET}"}, "line break"),
        ({"token": [SECRET]}, "Expected `str`"),
        ({"client-certificate": SECRET, "client-key": SECRET}, "cannot read its client-cert"),
        ({"client-certificate-data": encoded(SECRET.encode())}, "PEM pair"),
        ({"auth-provider": {"name": "gcp"}}, "use a credential plugin"),
        (plugin(), "not an ExecCredential"),
        (plugin("Always"), "stdin is not a terminal"),
        (plugin(command="./absent", installHint="Ask Ann."), "Ask Ann."),
    ],
)
def test_what_kubectl_refuses_is_refused_and_no_secret_is_shown(cluster, user, cause):
    script("login", f"print('{SECRET}')")
    configure(cluster.plane, user)
    assert cause in refused()


def ask_library():
    """Whom the server takes the Kubernetes client's own loader for, or None if it fails."""
    with suppress(Exception):
        api = kubernetes.config.new_client_from_config(os.environ["KUBECONFIG"], None, False)
        reply = kubernetes.client.AuthenticationV1Api(api).create_self_subject_review(REVIEW)
        return reply.status.user_info.username
    return None


@pytest.mark.parametrize(
    "case",
    ["plain", "empty file", "two contexts", "certificate", "tokenFile", "as", "plugin", "oidc"],
)
def test_only_what_the_kubernetes_client_gets_wrong_is_done_here(cluster, monkeypatch, case):
    """When one of these starts to fail, the client can take over that part."""
    plane = cluster.plane
    tenant, admin = plane.tokens["tenant"], plane.tokens["admin"]
    issued = plane.authority.issue_cert("tenant", common_name="tenant")
    write("users/tls.crt", issued.cert_chain_pems[0].bytes())
    write("users/tls.key", issued.private_key_pem.bytes())
    write("users/token", tenant)
    script("users/login", answer(token=tenant))
    oidc = {"idp-issuer-url": plane.url, "client-id": "cli"}
    user = {
        "certificate": {"client-certificate": "tls.crt", "client-key": "tls.key"},
        "tokenFile": {"tokenFile": "token", "token": admin},
        "as": {"token": admin, "as": "tenant"},
        "plugin": plugin(),
        "oidc": {"auth-provider": {"name": "oidc", "config": oidc | {"id-token": admin}}},
    }.get(case, {"token": tenant})
    config = sections(plane, user)
    files = [write("users/config", {"users": config.pop("users")}), write("config", config)]
    if more := {"empty file": "\n", "two contexts": {"current-context": "other"}}.get(case):
        files.append(write("more", more))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    if case == "oidc":  # kubectl says that the token is no JWT, and the client goes on without it
        assert "not a JWT" in refused()
        kubernetes.config.new_client_from_config(os.environ["KUBECONFIG"], None, False)
    else:
        assert agreed()["username"] == "tenant"
        assert (ask_library() == "tenant") == (case == "plain")


def test_a_plugin_is_told_the_same(cluster):
    told = "json.loads(os.environ['KUBERNETES_EXEC_INFO']), os.getcwd(), os.environ['A'], sys.argv"
    log = f"print(json.dumps([{told}]), file=open('told', 'a'))"
    script("login", f"{log}\n{answer(token=cluster.plane.tokens['tenant'])}")
    configure(
        cluster.plane,
        plugin(provideClusterInfo=True, args=["x y"], env=[{"name": "A", "value": "b"}]),
        tls_server_name="apiserver.test",
        extensions=[{"name": "client.authentication.k8s.io/exec", "extension": {"a": 1}}],
    )
    assert agreed()["username"] == "tenant"
    theirs, ours = map(json.loads, Path("told").read_text().splitlines())
    assert theirs == ours


def on_a_terminal(command):
    """Answers each prompt. Gives what the terminal showed, and what went to the redirection."""
    primary, secondary = pty.openpty()
    shown, answered = b"", 0
    with (
        Path("out").open("wb") as out,
        subprocess.Popen(
            command,
            stdin=secondary,
            stdout=out,
            stderr=secondary,
            env=os.environ | {"TERM": "xterm"},
        ) as process,
    ):
        os.close(secondary)
        with suppress(OSError):  # the terminal closes when the command ends
            while select.select([primary], [], [], 60)[0]:
                shown += os.read(primary, 65536)
                if shown.count(b"Code: ") > answered:
                    answered += 1
                    os.write(primary, b"1234\n")
        os.close(primary)
    assert process.returncode == 0, shown
    return shown, Path("out").read_text()


@pytest.mark.parametrize(("mode", "typed"), [("IfAvailable", "1234"), ("Never", "")])
def test_a_login_prompt_reaches_the_terminal_when_stdout_is_redirected(cluster, mode, typed):
    # The token has always expired, so the plugin also runs in mid-scan, after the spinner began.
    status = answer(token=cluster.plane.tokens["admin"], expirationTimestamp="2020-01-01T00:00:00Z")
    prompt = "os.write(2, b'Code: '); os.write(2, f'<{sys.stdin.readline().strip()}>\\n'.encode())"
    script("login", f"{prompt}\n{status}")
    configure(cluster.plane, plugin(mode))
    for command in (["kubectl", "get", "--raw=/api/v1/nodes"], [*COMMAND, "scan", "--format=json"]):
        shown, out = on_a_terminal(command)
        assert f"<{typed}>".encode() in shown
        assert json.loads(out)
        assert "Code: " not in out
    *before_prompts, _ = shown.split(b"Code: ")
    hide_cursor, show_cursor = b"\x1b[?25l", b"\x1b[?25h"  # as the spinner starts, and stops
    assert any(hide_cursor in prompt for prompt in before_prompts)
    assert all(prompt.rfind(hide_cursor) <= prompt.rfind(show_cursor) for prompt in before_prompts)


def jwt(lifetime):
    claims = json.dumps({"exp": int(time.time()) + lifetime}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{SECRET}"


class Provider(Handler):
    """An OIDC provider that takes each refresh token once, and a server that echoes the token."""

    def send(self, status, value):
        self.reply(status, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def do_GET(self):
        self.send(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        server = self.server
        if self.path != "/token":
            self.send(200, {"status": {"userInfo": self.headers["Authorization"]}})
            self.rfile.read()
            return
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if server.public:
            known = form.get("client_id") == "cli"
        else:
            known = self.headers["Authorization"] == f"Basic {encoded(b'cli:a%2Bb')}"
        if not known or form["refresh_token"] != f"{SECRET}-{server.refreshes}":
            self.send(400, {"error": "invalid_grant", "error_description": str(form)})
            return
        server.refreshes += 1
        rotated = f"{SECRET}-{server.refreshes}"
        self.send(200, {"access_token": "a", "id_token": server.token, "refresh_token": rotated})


@contextmanager
def serving(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def provider(cluster, monkeypatch):
    with serving(cluster.plane.authority) as server:
        server.refreshes, server.public, server.token = 0, False, jwt(3600)
        write("config", sections(cluster.plane, server=server.url) | {"users": []})
        monkeypatch.setenv("KUBECONFIG", f"config{os.pathsep}link")
        Path("link").symlink_to("users")
        yield server


def log_in(provider, settings):
    config = {"idp-issuer-url": provider.url, "client-id": "cli", "refresh-token": f"{SECRET}-0"}
    user = {"auth-provider": {"name": "oidc", "config": config | settings}}
    users = [{"name": "other", "user": {"token": "kept"}}, {"name": "user", "user": user}]
    Path(write("users", f"# Mine\n{yaml.safe_dump({'users': users})}")).chmod(0o640)
    provider.refreshes = 0
    return Path("users").read_text()


@pytest.mark.parametrize("public", [False, True])
def test_rotated_oidc_tokens_are_saved(cluster, provider, public):
    expired, provider.public = jwt(-60), public
    settings = {"idp-certificate-authority": write("idp.pem", cluster.plane.ca_file.read_bytes())}
    settings |= {} if public else {"client-secret": "a+b", "id-token": expired}
    untouched, saved = Path("config").read_bytes(), []
    for first, second in ((ask_kubectl, ask_auditor), (ask_auditor, ask_kubectl)):
        before = log_in(provider, settings)
        with Path("users").open() as reader:
            assert first() == second() == f"Bearer {provider.token}"
            seen_by_reader = reader.read()
        assert provider.refreshes == 1
        assert (Path("link").is_symlink(), Path("users").stat().st_mode & 0o777) == (True, 0o640)
        assert Path("config").read_bytes() == untouched
        saved.append(yaml.safe_load(Path("users").read_text())["users"])
    assert saved[0] == saved[1]
    assert seen_by_reader == before  # the file was replaced, not written over
    assert not list(Path().glob(".*.draft"))
    if not public:
        swapped = before.replace(expired, provider.token).replace(f"{SECRET}-0", f"{SECRET}-1")
        assert Path("users").read_text() == swapped


@pytest.mark.parametrize(
    ("call", "number", "refreshes"),
    [("os.replace", errno.EBUSY, 1), ("tempfile.mkstemp", errno.EROFS, 0)],
)
def test_a_mounted_kubeconfig_never_loses_its_refresh_token(
    cluster, provider, monkeypatch, call, number, refreshes
):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    authority = encoded(cluster.plane.ca_file.read_bytes())
    log_in(provider, {"client-secret": "a+b", "idp-certificate-authority-data": authority})
    monkeypatch.setattr(call, fail)
    with nullcontext() if refreshes else pytest.raises(AuditError, match="cannot save new tokens"):
        ask_auditor()
    assert provider.refreshes == refreshes
    assert f"refresh-token: {SECRET}-{refreshes}" in Path("users").read_text()
    assert ask_kubectl() == f"Bearer {provider.token}"


def test_the_oidc_provider_is_verified_against_the_systems_authorities(
    cluster, provider, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", write("system.pem", trustme.CA().cert_pem.bytes()))
    before = log_in(provider, {"client-secret": "a+b"})
    assert "CERTIFICATE_VERIFY_FAILED" in refused()
    assert (provider.refreshes, Path("users").read_text()) == (0, before)

    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.plane.ca_file))
    for ask in (ask_kubectl, ask_auditor):
        log_in(provider, {"client-secret": "a+b"})
        assert ask() == f"Bearer {provider.token}"

    log_in(provider, {"client-secret": "a+b", "refresh-token": f"{SECRET}-spent"})
    assert "invalid_grant" in refused()
