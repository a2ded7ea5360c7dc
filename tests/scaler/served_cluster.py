"""An API server that only lists and gets the objects that it is given, a page at a time."""

import json
from functools import partial
from threading import Thread

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

_PAGE_SIZE = 3


class ServedCluster:
    def __init__(self):
        self.items, self.forbidden, self.methods = [], set(), set()
        self._server = make_server("127.0.0.1", 0, Request.application(self._answer))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=partial(self._server.serve_forever, 0.02), daemon=True).start()

    def stop(self):
        self._server.shutdown()

    def kubeconfig(self, context, cluster_entry="entry", user=None):
        return {
            "clusters": [{"name": cluster_entry, "cluster": {"server": self.url}}],
            "users": [{"name": context, "user": user or {"token": "any"}}],
            "contexts": [{"name": context, "context": {"cluster": cluster_entry, "user": context}}],
        }

    def _answer(self, request):
        self.methods.add(request.method)
        parts = request.path.partition("/v1/")[2].split("/")
        namespace, parts = (parts[1], parts[2:]) if len(parts) > 2 else (None, parts)
        plural, name = parts[0], parts[1] if parts[1:] else request.args.get("fieldSelector", "").partition("=")[2]
        if plural in self.forbidden:
            return _reply({"message": f"{plural} is forbidden"}, 403)
        found = [
            item
            for item in self.items
            if f"{item['kind'].lower()}s" == plural
            and name in ("", item["metadata"]["name"])
            and namespace in (None, item["metadata"].get("namespace"))
        ]
        if parts[1:]:
            return _reply(found[0]) if found else _reply({"message": "not found"}, 404)
        end = (start := int(request.args.get("continue", 0))) + _PAGE_SIZE
        page = [{key: value for key, value in item.items() if key != "kind"} for item in found[start:end]]
        return _reply({"metadata": {"continue": str(end) if end < len(found) else ""}, "items": page})


def _reply(document, status=200):
    return Response(json.dumps(document), status, mimetype="application/json")
