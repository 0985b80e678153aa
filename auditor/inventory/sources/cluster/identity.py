"""Which server this is, and whom it takes the scan for. A scan does not fail for want of either."""

from typing import Any

import msgspec

from auditor.inventory.inventory import Server
from auditor.inventory.sources.cluster.api import Api
from auditor.util.errors import IncompleteError

_GROUP = "authentication.k8s.io/v1"


def introduce(api: Api) -> Server:
    # Any user may ask this. It is a POST, and nothing is stored.
    review = {"apiVersion": _GROUP, "kind": "SelfSubjectReview"}
    user = _text(
        api, f"/apis/{_GROUP}/selfsubjectreviews", review, "status", "userInfo", "username"
    )
    return Server(api.host(), _text(api, "/version", None, "gitVersion"), user)


def _text(api: Api, path: str, body: dict[str, str] | None, *keys: str) -> str:
    try:
        found: Any = msgspec.json.decode(
            api.request("POST" if body else "GET", path, body, once=True)
        )
        for key in keys:
            found = found[key]
    except (IncompleteError, ValueError, KeyError, TypeError):
        return ""
    return found if isinstance(found, str) else ""
