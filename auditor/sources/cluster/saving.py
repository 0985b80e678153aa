"""Saving an auth provider's new tokens to the kubeconfig file that defines the user."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from auditor.errors import IncompleteError, InputError
from auditor.sources.cluster.kubeconfig import Entry, User, parse
from auditor.text import yamlout


@contextmanager
def saving_tokens(user: Entry[User]) -> Iterator[dict[str, str]]:
    """Saves what is put in the dict, by replacing the file in one step.

    The draft is made first, so that a refresh token is not spent if its successor has no place.
    """
    tokens: dict[str, str] = {}
    path = user.file.resolve()
    try:
        descriptor, name = tempfile.mkstemp(".draft", f".{path.name}.", path.parent)
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as stream:
                yield tokens
                stream.write(_with_tokens(path.read_bytes(), user, tokens))
                stream.flush()
                os.fsync(descriptor)
            with suppress(PermissionError):  # only root may give a file away
                shutil.chown(draft, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, draft)
            _replace(path, draft)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise IncompleteError(f"cannot save new tokens to {user.file}: {error.strerror}") from None


def _replace(path: Path, draft: Path) -> None:
    try:
        draft.replace(path)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(draft, path)  # a file mounted into a container can only be written over


def _with_tokens(data: bytes, user: Entry[User], tokens: Mapping[str, str]) -> bytes:
    """The same bytes but for the tokens, where swapping them is enough; else the same values."""
    try:
        tree = parse(data)
        users = {each.get("name", ""): each for each in tree["users"]}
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
