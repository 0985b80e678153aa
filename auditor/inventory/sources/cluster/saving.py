"""Saving an auth provider's new tokens to the kubeconfig file that defines the user.

The Kubernetes client empties the file before it writes it, and drops its comments.
"""

import errno
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from auditor.inventory.sources.cluster.kubeconfig import Entry, User, parse
from auditor.util import yamlout
from auditor.util.atomic import replace_files
from auditor.util.errors import IncompleteError, InputError


@contextmanager
def saving_tokens(user: Entry[User]) -> Iterator[dict[str, str]]:
    """Saves what is put in the dict."""
    tokens: dict[str, str] = {}
    path = user.file.resolve()
    try:
        # Try the folder first, so that a refresh token is not spent if the next has no place.
        descriptor, probe = tempfile.mkstemp(".draft", ".", path.parent)
        os.close(descriptor)
        os.unlink(probe)  # noqa: PTH108
        yield tokens
        data = _with_tokens(path.read_bytes(), user, tokens)
        try:
            replace_files({path: data}, keep_mode=True)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            path.write_bytes(data)  # a file mounted into a container can only be written over
    except OSError as error:
        raise IncompleteError(f"cannot save new tokens to {user.file}: {error.strerror}") from None


def _with_tokens(data: bytes, user: Entry[User], tokens: Mapping[str, str]) -> bytes:
    """The same bytes but for the tokens, where swapping them is enough; else the same values."""
    try:
        tree = parse(data)
        users = {entry.get("name", ""): entry for entry in tree["users"]}
        config = users[user.name]["user"]["auth-provider"]["config"]
    except (InputError, AttributeError, KeyError, TypeError):
        raise user.error("it was changed during the scan") from None
    for key, token in tokens.items():
        if old := config.get(key):
            data = data.replace(old.encode(), token.encode())
        config[key] = token
    with suppress(InputError):
        if parse(data) == tree:
            return data
    return yamlout.stream([tree]).encode()
