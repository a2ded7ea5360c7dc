"""Kubeconfigs and credential plugins, as kubectl takes them."""

import base64
import json
import os
import pwd
import ssl
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from lightkube import KubeConfig
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from eks_spot.kube.api import Api
from eks_spot.kube.credentials import auth_of
from eks_spot.kube.kubeconfig import find_context
from eks_spot.live.hints import Hints, hints_of
from eks_spot.model.errors import BadInput, Unavailable

ARN = "arn:aws:eks:eu-west-1:111122223333:cluster/prod"


def config(name="c", server="https://127.0.0.1:9", user=None, **cluster):
    return {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, **cluster}}],
        "users": [{"name": name, "user": user or {"token": name}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Lists these in KUBECONFIG, each in a folder of its own. None is a file that does not exist."""

    def write(*contents):
        paths = [tmp_path / str(number) / "config" for number, _ in enumerate(contents)]
        for path, content in zip(paths, contents, strict=True):
            path.parent.mkdir(exist_ok=True)
            if content is not None:
                path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
        return paths

    return write


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Its path and its key's. It is its own authority, and serves both ends."""
    folder = tmp_path_factory.mktemp("tls")
    paths = str(folder / "ca.crt"), str(folder / "ca.key")
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    valid = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid).add_extension(names, critical=False)
    Path(paths[0]).write_bytes(made.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM))
    Path(paths[1]).write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return paths


@pytest.fixture(scope="module")
def echo(certificate):
    """The port of a server that answers with the token that it was sent, or says that it got a certificate."""

    def answer(request):
        if request.path == "/as":
            return Response(json.dumps({key: value for key, value in request.headers if "Impersonate" in key}))
        who = "certificate" if "SSL_CLIENT_CERT" in request.environ else request.authorization.token
        return Response(json.dumps(who), 401 if who == "revoked" else 200)

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate[0])
    tls.load_cert_chain(*certificate)
    tls.verify_mode = ssl.CERT_OPTIONAL
    server = make_server("127.0.0.1", 0, Request.application(answer), ssl_context=tls)
    Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
    yield server.server_port
    server.shutdown()


@pytest.fixture
def api_as(use, echo, certificate):
    def connect(user, profile=None):
        use(config(server=f"https://localhost:{echo}", user=user, **{"certificate-authority": certificate[0]}))
        return Api.of(find_context(), profile)

    return connect


def plugin(status, version="v1", **more):
    """One that prints this Python expression as its status."""
    code = f"import json, os; env = os.environ; print(json.dumps({{'status': {status}}}))"
    api_version = f"client.authentication.k8s.io/{version}"
    return {"exec": {"apiVersion": api_version, "command": sys.executable, "args": ["-Sc", code], **more}}


def test_the_first_file_to_set_a_value_wins_and_absent_or_empty_ones_are_passed_over(use):
    use(None, "", {"current-context": "b", "clusters": None}, config("a"), config("b", "https://one"), config("b"))
    assert (find_context().name, find_context().server.server) == ("b", "https://one")
    assert find_context("a").user.token == "a"


def test_a_context_may_have_its_parts_in_other_files_whose_paths_count_from_there(use):
    whole = config(user={"exec": {"apiVersion": "v1", "command": "./log-in"}}, **{"certificate-authority": "ca.crt"})
    paths = use(*({key: value} for key, value in sorted(whole.items())))
    found = find_context()
    assert found.server.certificate_auth == str(paths[0].parent / "ca.crt")
    assert found.user.exec.command == str(paths[3].parent / "log-in")


def test_a_file_that_is_given_takes_the_place_of_the_list(use, tmp_path):
    use(config("listed"))
    (tmp_path / "given").write_bytes(b"\xef\xbb\xbf" + yaml.safe_dump(config("given"), line_break="\r\n").encode())
    assert find_context(file=tmp_path / "given").name == "given"
    with pytest.raises(BadInput, match="absent: No such file"):
        find_context(file=tmp_path / "absent")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no kubeconfig is at .*update-kubeconfig"),
        ("", "there is no current context; run"),
        ("[", "config: .*line"),
        ("clusters: 3", r"config: .*\$.clusters"),
        ({**config(ARN), "current-context": "prod"}, f"there is no context 'prod'; give --context {ARN}$"),
        ({**config(), "users": []}, "there is no user 'c'"),
        (config(server=""), "cluster 'c' has no server"),
        (config(**{"certificate-authority": "gone.crt"}), "context 'c' cannot be used"),
        (config(**{"certificate-authority-data": "x"}), "context 'c' cannot be used"),
    ],
)
def test_a_bad_kubeconfig_is_a_plain_error(use, content, message):
    use(content)
    with pytest.raises(BadInput, match=message):
        Api.from_environment()


@pytest.mark.parametrize("source", ["pod", "kubeconfig"])
def test_a_rotated_token_is_used_at_once(tmp_path, monkeypatch, echo, certificate, api_as, source):
    (token := tmp_path / "token").write_text("first\n")
    if source == "pod":
        (tmp_path / "namespace").write_text("kube-system")
        (tmp_path / "ca.crt").symlink_to(certificate[0])
        monkeypatch.delenv("KUBECONFIG")
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(echo))
        monkeypatch.setattr(KubeConfig, "from_service_account", partial(KubeConfig.from_service_account, tmp_path))
    api = Api.from_environment() if source == "pod" else api_as({"tokenFile": "../token"})
    assert api.get("/", str) == "first"
    token.write_text("second\n")
    assert api.get("/", str) == "second"
    token.unlink()
    with pytest.raises(Unavailable, match="token"):
        api.get("/", str)


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_plugin_is_told_which_version_to_speak(api_as, version):
    api = api_as(plugin("{'token': json.loads(env['KUBERNETES_EXEC_INFO'])['apiVersion']}", version))
    assert api.get("/", str) == f"client.authentication.k8s.io/{version}"


def test_a_plugin_gets_the_chosen_profile_unless_the_kubeconfig_has_its_own(api_as):
    status, chosen = "{'token': env['AWS_PROFILE']}", "chosen"
    assert api_as(plugin(status), chosen).get("/", str) == "chosen"
    assert api_as(plugin(status, env=[{"name": "AWS_PROFILE", "value": "own"}]), chosen).get("/", str) == "own"


@pytest.mark.parametrize(("expiry", "tokens"), [("2999-01-01T00:00:00Z", 1), (None, 1), ("2000-01-01T00:00:00Z", 2)])
def test_a_plugins_token_is_kept_until_it_expires(api_as, expiry, tokens):
    api = api_as(plugin(f"{{'token': str(os.getpid()), 'expirationTimestamp': {expiry!r}}}"))
    assert len({api.get("/", str), api.get("/", str)}) == tokens


def test_a_token_that_is_refused_is_explained_and_not_sent_again(api_as, monkeypatch):
    api = api_as(plugin("{'token': env['TOKEN']}"))
    monkeypatch.setenv("TOKEN", "revoked")
    with pytest.raises(Unavailable, match="does not accept your credentials; log in"):
        api.check_reachable()
    monkeypatch.setenv("TOKEN", "new")
    assert api.get("/", str) == "new"


def test_a_plugin_may_give_a_certificate(api_as, certificate):
    texts = (Path(each).read_text() for each in certificate)
    status = dict(zip(["clientCertificateData", "clientKeyData"], texts, strict=True))
    assert api_as(plugin(repr(status))).get("/", str) == "certificate"


@pytest.mark.parametrize(
    ("user", "message"),
    [
        (plugin("__import__('sys').exit('Token has\\nexpired')"), r"failed \(Token has expired\); log in"),
        (plugin("3"), "printed no ExecCredential"),
        (plugin("{}"), "gave neither a token nor a certificate"),
        (plugin("{}", command="no-such-plugin", installHint="get it here"), "cannot be run .*; get it here"),
    ],
)
def test_a_plugin_that_fails_is_a_plain_error(api_as, user, message):
    with pytest.raises(Unavailable, match=message):
        api_as(user).check_reachable()


def test_a_pod_needs_no_home(monkeypatch, tmp_path):
    for name in ("KUBECONFIG", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
    monkeypatch.setattr(KubeConfig, "from_service_account", partial(KubeConfig.from_service_account, tmp_path))
    (tmp_path / "token").mkdir()
    with pytest.raises(BadInput, match=r"this pod has no service account .*token"):
        find_context()


@pytest.mark.parametrize("more", [{"token": "", "tokenFile": "", "client-key-data": ""}, plugin("1 / 0")])
def test_a_certificate_goes_before_empty_fields_and_a_plugin(api_as, certificate, more):
    user = {"client-certificate": certificate[0], "client-key": certificate[1], **more}
    assert api_as(user).get("/", str) == "certificate"


def test_a_token_may_end_its_line(api_as):
    assert api_as({"token": "pasted\n"}).get("/", str) == "pasted"
    assert api_as(plugin("{'token': 'printed\\n'}")).get("/", str) == "printed"


def test_a_user_who_acts_as_another_has_only_that_ones_rights(api_as):
    user = {"token": "admin", "as": "viewer", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    sent = api_as(user).get("/as", dict[str, str])
    assert {key.lower().removeprefix("impersonate-"): value for key, value in sent.items()} == {
        "user": "viewer",
        "uid": "7",
        "group": "a,b",
        "extra-x%2fy": "z",
    }
    assert api_as({"token": "admin"}).get("/as", dict[str, str]) == {}


@pytest.mark.parametrize(
    ("server", "signs"),
    [("https://api.invalid", True), ("http://api.invalid", False), ("http://127.0.0.1:9", True)],
)
def test_no_credential_crosses_a_network_in_the_clear(use, server, signs):
    use(config(server=server))
    assert (auth_of(find_context(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), None) is not None) is signs


def test_a_plugin_is_told_of_the_cluster_if_it_asks(api_as, echo, certificate):
    status = "{'token': env['KUBERNETES_EXEC_INFO'].encode().hex()}"
    told, untold = (
        json.loads(bytes.fromhex(api_as(plugin(status, provideClusterInfo=asks)).get("/", str)))["spec"]
        for asks in (True, False)
    )
    assert told["cluster"]["server"] == f"https://localhost:{echo}"
    assert base64.b64decode(told["cluster"]["certificate-authority-data"]) == Path(certificate[0]).read_bytes()
    assert untold == {"interactive": False}


@pytest.mark.parametrize(("mode", "interactive"), [("IfAvailable", "True"), ("Never", "False")])
def test_a_plugin_has_the_terminal_only_if_it_may(api_as, monkeypatch, mode, interactive):
    for stream in ("stdin", "stderr"):
        monkeypatch.setattr(sys, stream, SimpleNamespace(isatty=lambda: True, write=len, flush=int))
    status = "{'token': str(json.loads(env['KUBERNETES_EXEC_INFO'])['spec']['interactive'])}"
    assert api_as(plugin(status, interactiveMode=mode)).get("/", str) == interactive


@pytest.mark.parametrize(
    ("own", "passed"),
    [
        ({}, "eks.--profile.chosen"),
        ({"args": ["eks", "--profile", "own"]}, "eks.--profile.own"),
        ({"env": [{"name": "AWS_PROFILE", "value": "own"}]}, "eks"),
    ],
)
def test_the_aws_cli_gets_the_profile_as_an_option_since_keys_outrank_the_variable(api_as, tmp_path, own, passed):
    (command := tmp_path / "aws").write_text("""#!/bin/sh\nIFS=.\necho '{"status": {"token": "'"$*"'"}}'\n""")
    command.chmod(0o755)
    user = {"exec": {"apiVersion": "v1", "command": str(command), "args": ["eks"], **own}}
    assert api_as(user, "chosen").get("/", str) == passed


def test_a_tunnel_is_reached_under_the_servers_own_name(use, echo, certificate):
    tunnel = partial(config, server=f"https://127.0.0.1:{echo}", **{"certificate-authority": certificate[0]})
    use(tunnel())
    with pytest.raises(Unavailable, match=r"cannot reach https://127.0.0.1.*certificate"):
        Api.from_environment().check_reachable()
    use(tunnel(**{"tls-server-name": "localhost"}))
    assert Api.from_environment().get("/", str) == "c"


def test_a_proxy_is_not_bypassed(use, echo, certificate):
    cluster = {"certificate-authority": certificate[0], "proxy-url": "http://127.0.0.1:9"}
    use(config(server=f"https://localhost:{echo}", **cluster))
    with pytest.raises(Unavailable, match=r"cannot reach .*refused"):
        Api.from_environment().check_reachable()


def aws(*arguments, **more):
    return {"exec": {"apiVersion": "v1", "command": "aws", "args": list(arguments), **more}}


@pytest.mark.parametrize(
    ("content", "hints"),
    [
        (config(ARN), Hints("prod", "eu-west-1", "")),
        (config("my-prod.us-gov-west-1.eksctl.io"), Hints("my-prod", "us-gov-west-1", "")),
        (
            config(
                server="https://ABC.gr7.ap-south-1.eks.amazonaws.com",
                user=aws("--region", "us-east-1", "--cluster-name=p", env=[{"name": "AWS_PROFILE", "value": "ops"}]),
            ),
            Hints("p", "ap-south-1", "ops"),
        ),
        (config(user=aws("token", "-i", "p", "--region", "us-east-2", "--profile", "x")), Hints("p", "us-east-2", "x")),
        (config(), Hints("", "", "")),
    ],
)
def test_the_cluster_its_region_and_a_profile_are_told_by_the_context(use, content, hints):
    use(content)
    assert hints_of(find_context()) == hints
