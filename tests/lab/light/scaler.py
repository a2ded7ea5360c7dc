"""One scaler process, with a token of its own that can be rotated."""

from eks_spot.model import keys

_SECRETS = f"/api/v1/namespaces/{keys.NAMESPACE}/secrets"


class Scaler:
    def __init__(self, name, folder, plane, processes, server, account=keys.AUTOSCALER):
        self.name, self.kubeconfig = name, folder / f"kubeconfig-{name}"
        self._plane, self._processes, self._token_file = plane, processes, folder / f"token-{name}"
        self._account = account
        self._issue_token()
        plane.write_kubeconfig(self.kubeconfig, {"tokenFile": str(self._token_file)}, server)

    def start(self, command, environment):
        self.process = self._processes.start(self.name, command, environment)

    def log(self):
        return self._processes.logs(self.name)

    def rotate_token(self):
        """Returns the old one, which the API server refuses once its cache of ten seconds has run out."""
        old, secret = self._token_file.read_text(), self._secret
        self._issue_token()
        self._plane.delete(f"{_SECRETS}/{secret}")
        return old

    def _issue_token(self):
        # A token lasts only as long as the object that it is bound to.
        self._secret = self._plane.create(_SECRETS, {"metadata": {"generateName": "token-"}})["metadata"]["name"]
        binding = {"apiVersion": "v1", "kind": "Secret", "name": self._secret}
        draft = self._token_file.with_suffix(".new")
        draft.write_text(self._plane.token_of(keys.NAMESPACE, self._account, boundObjectRef=binding))
        draft.replace(self._token_file)
