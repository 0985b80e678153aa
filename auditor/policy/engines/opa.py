"""Rego on an OPA server."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests
from opa_client import OpaClient
from opa_client.errors import DeletePolicyError, RegoParseError

from auditor.policy.engines.base import A, Evaluate, Loadable
from auditor.policy.rules.catalog import ROOT_PACKAGE, Module
from auditor.util.errors import IncompleteError, InputError

BATCH = 500
TIMEOUT = 120
_ROOT = re.compile(rf"(^package\s+|\bdata\.){ROOT_PACKAGE}\b", re.M)


class Opa:
    def __init__(self, url: str, token: str | None, *, own: bool = False) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            host = None
        if not host or parts.scheme not in ("http", "https"):
            raise InputError(f"--opa-url {url}: expected a URL such as http://localhost:8181")
        host = f"[{host}]" if ":" in host else host
        self._url = f"{parts.scheme}://{host}:{port}"
        self._client = OpaClient(
            host,
            port,
            version=f"{parts.path.rstrip('/').removesuffix('/v1')}/v1".lstrip("/"),
            ssl=parts.scheme == "https",
            token=token,
            retries=0,
            timeout=TIMEOUT,
        )
        self._uploaded: list[str] = []
        self._client._session.trust_env = not own  # our own server is never behind a proxy

    def version(self) -> str:
        with self._errors({}):
            config = self._client.get_config()
            return (
                f"OPA {config.get('result', config).get('labels', {}).get('version', '')}".strip()
            )

    def load(self, program: Loadable[A]) -> Evaluate[A]:
        # Others may use the same server, so each program has a package tree of its own.
        root = f"{ROOT_PACKAGE}_{secrets.token_hex(8)}"
        sources = [*program.modules, _batching(program)]
        modules = {f"{root}/{number}": module for number, module in enumerate(sources)}
        with self._errors(modules):
            self._upload(modules, root)

        def evaluate(subject: str, inputs: Sequence[object]) -> list[A]:
            answers = []
            for start in range(0, len(inputs), BATCH):
                batch = msgspec.to_builtins(inputs[start : start + BATCH])
                with self._errors(modules):
                    results = self._query(root, program.entries[subject], batch)
                answers += [program.read(results.get(str(n)), subject) for n in range(len(batch))]
            return answers

        return evaluate

    def unload(self) -> None:
        """Leave a shared server as it was."""
        with suppress(requests.RequestException, DeletePolicyError):
            while self._uploaded:
                self._client.delete_policy(self._uploaded.pop())

    def _upload(self, modules: dict[str, Module], root: str) -> None:
        """OPA compiles on each upload, so a module that needs a later one gets another turn."""
        waiting = list(modules)
        while waiting:
            failures = {}
            for name in waiting:
                source = _ROOT.sub(rf"\g<1>{root}", modules[name].source)
                try:
                    self._client.update_policy_from_string(source, name, rego_compat=False)
                    self._uploaded.append(name)
                except RegoParseError as error:
                    failures[name] = error
            if len(failures) == len(waiting):
                first = next(iter(failures.values()))
                if not first.errors:
                    raise IncompleteError(f"OPA at {self._url} refused the rules: {first.message}")
                raise InputError(_located(first.errors, modules).replace(root, ROOT_PACKAGE))
            waiting = list(failures)

    def _query(self, root: str, entry: str, batch: list[Any]) -> dict[str, Any]:
        reply = self._client.query_rule(
            {"batch": batch},
            f"{root}.entry",
            f"each_{entry}",
            query_params={"strict-builtin-errors": "true"},
        )
        results: dict[str, Any] = reply.get("result", {})
        return results

    @contextmanager
    def _errors(self, modules: dict[str, Module]) -> Iterator[None]:
        try:
            yield
        except requests.HTTPError as error:
            reply: Any = error.response
            with suppress(ValueError, KeyError, TypeError):
                raise IncompleteError(_located(reply.json()["errors"], modules)) from None
            raise IncompleteError(f"OPA at {self._url} answered HTTP {reply.status_code}") from None
        except requests.JSONDecodeError:
            raise IncompleteError(f"{self._url} does not answer as OPA does") from None
        except requests.RequestException as error:
            raise IncompleteError(
                f"OPA at {self._url} is not answering ({type(error).__name__})"
            ) from None


def _batching(program: Loadable[Any]) -> Module:
    entry = program.entry_point()
    rules = (
        f"each_{name}[position] := answer if {{\n"
        f"\tsome position, item in input.batch\n\tanswer := {name} with input as item\n}}\n"
        for name in program.entries.values()
    )
    return Module(entry.path, "\n".join([entry.source, *rules]))


def _located(errors: list[dict[str, Any]], modules: dict[str, Module]) -> str:
    location = errors[0].get("location") or {}
    module = modules.get(location.get("file", ""))
    place = f"{module.path}:{location.get('row', 1)}: " if module else "OPA: "
    return f"{place}{errors[0].get('message')}"
