"""Reading and merging kubeconfig files, as kubectl does. No message quotes a value."""

import base64
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec
import yaml
from msgspec import Struct

from auditor.util.errors import InputError

T = TypeVar("T")


class Extension(Struct):
    name: str = ""
    extension: Any = None


class Cluster(Struct, rename="kebab", omit_defaults=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Variable(Struct):
    name: str
    value: str = ""


class Plugin(Struct, rename="camel"):
    command: str = ""
    api_version: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(Struct, rename="kebab", omit_defaults=True):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    plugin: Plugin | None = msgspec.field(default=None, name="exec")
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(Struct):
    cluster: str = ""
    user: str = ""


class _Named(Struct):
    name: str = ""
    cluster: Cluster = msgspec.field(default_factory=Cluster)
    user: User = msgspec.field(default_factory=User)
    context: Context = msgspec.field(default_factory=Context)


class _File(Struct, rename="kebab"):
    current_context: str = ""
    clusters: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()
    contexts: tuple[_Named, ...] = ()


@dataclass(frozen=True)
class Entry(Generic[T]):
    """A cluster, user or context, with the file that defines it."""

    name: str
    value: T
    file: Path

    def resolve(self, path: str) -> Path:
        return Path(os.path.normpath(self.file.parent.absolute() / path))

    def read(self, key: str, path: str, data: str = "") -> bytes:
        """The content of a setting that names a file, or has it inline as `key`-data."""
        if path and not data:
            try:
                return self.resolve(path).read_bytes()
            except OSError as error:
                raise self.error(f"cannot read its {key}: {error.strerror}") from None
        try:
            return base64.b64decode(data)
        except ValueError:
            raise self.error(f"its {key}-data is not base64") from None

    def error(self, problem: str) -> InputError:
        kind = type(self.value).__name__.lower()
        return InputError(f"kubeconfig {self.file}: {kind} {self.name!r}: {problem}")


@dataclass
class Kubeconfig:
    current_context: str = ""
    clusters: dict[str, Entry[Cluster]] = field(default_factory=dict)
    users: dict[str, Entry[User]] = field(default_factory=dict)
    contexts: dict[str, Entry[Context]] = field(default_factory=dict)


def load(paths: Sequence[Path]) -> Kubeconfig:
    """The first file to define a name, or the current context, wins."""
    merged = Kubeconfig()
    for path in paths:
        with _errors(path):
            try:
                data = path.read_bytes()
            except FileNotFoundError:
                continue
            file = msgspec.convert(_without_nulls(parse(data)), _File)
            merged.current_context = merged.current_context or file.current_context
            merged.clusters = _entries(file.clusters, "cluster", path) | merged.clusters
            merged.users = _entries(file.users, "user", path) | merged.users
            merged.contexts = _entries(file.contexts, "context", path) | merged.contexts
    return merged


class _Loader(yaml.CSafeLoader):
    """As in kubectl, a time stays text, and the last of a repeated key wins."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse(data: bytes) -> Any:
    try:
        return next(yaml.load_all(data, _Loader), None) or {}
    except (yaml.YAMLError, ValueError) as error:  # its message may quote a secret
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"line {mark.line + 1}: invalid YAML" if mark else "invalid YAML"
        ) from None


def _entries(section: Sequence[_Named], kind: str, path: Path) -> dict[str, Entry[Any]]:
    entries = {named.name: Entry(named.name, getattr(named, kind), path) for named in section}
    if len(entries) < len(section):
        raise InputError(f"two {kind}s have the same name")
    return entries


def _without_nulls(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_nulls(value) for key, value in tree.items() if value is not None}
    if isinstance(tree, list):
        return [_without_nulls(item) for item in tree if item is not None]
    return tree


@contextmanager
def _errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"kubeconfig {path}: {error.strerror}") from None
    except (InputError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"kubeconfig {path}: {error}") from None
