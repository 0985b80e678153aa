"""Remote files, Git repositories and charts, for --fetch. Nothing else opens a connection."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from auditor.inventory.sources.deployed.repository import (
    LARGEST_FILE,
    File,
    NotRendered,
    Repository,
)
from auditor.inventory.sources.deployed.revisions import ref_for
from auditor.inventory.sources.deployed.stage import SECONDS, Failed, Stage

REMOTE = re.compile(r"(?i)(git::)?([a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])")
_GIT_URL = re.compile(r"(https?://|ssh://|[\w.]+@[\w.-]+:)[^\s]+")
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_MOVES = ".fetched-from-a-branch"  # marks a download that is never reused, whatever its name
_PINNED = re.compile(r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?|(sha256:)?[0-9a-f]{40,64}")
# In a Git hook, these lead to the user's own repository.
_OF_A_HOOK = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _host(url: str) -> str:
    """A URL may hold a password or a token, so a message gives no more of it."""
    found = re.match(r"(?:git::)?(?:\w+://)?(?:[^/]*@)?([\w.-]*)", url)
    return found[1] if found else ""


def _is_pinned(version: str) -> bool:
    return _PINNED.fullmatch(version) is not None


class Fetcher:
    def __init__(self, stage: Stage, *, allowed: bool) -> None:
        self._stage, self._allowed = stage, allowed

    def resource(self, url: str) -> File:
        """As kustomize reads an entry of `resources`: a file, or else a folder in Git."""
        self._check("it has a remote base or file")
        address, _, query = url.removeprefix("git::").partition("?")
        if address.startswith("http") and address.endswith((".yaml", ".yml", ".json")):
            return self.file(url)
        address = re.sub(r"^github\.com[:/]", "https://github.com/", address)
        parts = re.match(r"(.*?[^:])//(.*)|(.*?\.git)(?:/(.*))?$|(.*?/_git/[^/]+)/?(.*)", address)
        parts = parts or re.match(r"((?:\w+://[^/]+/|[^/]+:)[^/]+/[^/]+)/?(.*)", address)
        if not parts:
            return self.file(url)
        repository, path, *_ = *(part for part in parts.groups() if part is not None), ""
        settings = parse_qs(query)
        revision = (settings.get("ref") or settings.get("version") or [""])[0]
        return self.repository(repository, revision).at(path or ".")

    def file(self, url: str) -> File:
        import requests  # it is slow to import

        self._check("it has a remote base or file")

        def download(folder: Path) -> None:
            try:
                with requests.get(url, stream=True, timeout=SECONDS) as reply:
                    data = reply.raw.read(LARGEST_FILE + 1, decode_content=True)
            except (requests.RequestException, OSError, ValueError):
                raise NotRendered(f"{_host(url)} could not be reached") from None
            if not reply.ok:
                raise NotRendered(f"{_host(url)} answered {reply.status_code} for a file")
            (folder / "remote.yaml").write_bytes(data)

        pinned = any(map(_is_pinned, url.partition("?")[0].split("/")[3:]))
        return self._cached(("file", url), pinned, download).at("remote.yaml")

    def repository(
        self, url: str, revision: str, why: str = "its source is another repository"
    ) -> File:
        self._check(why)
        if not _GIT_URL.fullmatch(url) or revision.startswith("-"):
            raise NotRendered("only a Git repository with an HTTP or SSH address can be fetched")

        def clone(folder: Path) -> None:
            git = ["-C", str(folder), "-c", "core.hooksPath=/dev/null"]
            self._run("git", url, *git, "init", "--quiet")
            ref = self._ref_for(url, revision or "HEAD")
            try:
                self._run("git", url, *git, "fetch", "--quiet", "--depth=1", "--", url, ref)
            except NotRendered:  # a plain file server cannot leave out the history
                self._run("git", url, *git, "fetch", "--quiet", "--", url, ref)
            self._run("git", url, *git, "checkout", "--quiet", "FETCH_HEAD")
            shutil.rmtree(folder / ".git")
            if ref.startswith("refs/heads/"):
                (folder / _MOVES).unlink(missing_ok=True)  # the repository's could be a link
                (folder / _MOVES).touch()

        return self._cached(("git", url, revision), _is_pinned(revision), clone, (url, revision))

    def _ref_for(self, url: str, revision: str) -> str:
        if revision == "HEAD" or revision.startswith("refs/") or _COMMIT.fullmatch(revision):
            return revision
        listed = self._run("git", url, "ls-remote", "--heads", "--tags", "--refs", "--", url)
        refs = listed.decode(errors="replace").split()[1::2]
        if ref := ref_for(revision, refs):
            return ref
        raise NotRendered(
            f"the repository on {_host(url)} has no branch or tag for {revision}, and a commit "
            "needs its full hash"
        )

    def chart(self, url: str, name: str, version: str, *, insecure: bool = False) -> File:
        """Its archive. Without a name, `url` is that of the chart itself."""
        self._check("its chart is not in the repository")
        if not re.match(r"(https?|oci)://", url) or not re.fullmatch(r"(\w[-\w./]*)?", name):
            raise NotRendered("only a chart with an HTTP or OCI address can be fetched")
        is_oci = url.startswith("oci://")
        flags = [f"--version={version}"] if version and not version.startswith("sha256:") else []
        if is_oci and (insecure or urlsplit(url).hostname in _LOOPBACK):
            flags.append("--plain-http")
        if is_oci:
            digest = f"@{version}" if version.startswith("sha256:") else ""
            name = f"{url.rstrip('/')}/{name}".rstrip("/") + digest
        else:
            flags.append(f"--repo={url}")

        def pull(folder: Path) -> None:
            self._run("helm", url, "pull", f"--destination={folder}", *flags, "--", name)
            next(folder.iterdir()).rename(folder / "chart.tgz")

        return self._cached(("chart", url, name, version), _is_pinned(version), pull).at(
            "chart.tgz"
        )

    def _check(self, why: str) -> None:
        if not self._allowed:
            raise NotRendered(f"{why}: add --fetch")

    def _run(self, program: str, url: str, *arguments: str) -> bytes:
        """With the user's own logins, as their tools would."""
        settings = {
            "GIT_ALLOW_PROTOCOL": "http:https:ssh",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LFS_SKIP_SMUDGE": "1",
            "HELM_NO_PLUGINS": "1",
        }
        own = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
        try:
            return self._stage.run(program, arguments, own | settings)
        except Failed:
            raise NotRendered(
                f"{program} could not fetch it from {_host(url)}: check its address, its version "
                "and your login"
            ) from None

    def _cached(
        self,
        key: tuple[str, ...],
        pinned: bool,
        fill: Callable[[Path], None],
        source: tuple[str, str] | None = None,
    ) -> File:
        """What is pinned is fetched once, and anything else once for each command."""

        def fetch() -> File:
            home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            folder = home / "taint-auditor" / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
            try:
                if not (pinned and folder.is_dir()) or (folder / _MOVES).exists():
                    folder.parent.mkdir(parents=True, exist_ok=True)
                    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                        (new := Path(scratch, "new")).mkdir()
                        fill(new)
                        shutil.rmtree(folder, ignore_errors=True)
                        new.rename(folder)
            except OSError as error:
                raise NotRendered(
                    f"cannot write to the cache in {home}: {error.strerror}"
                ) from None
            repository = Repository(folder.resolve(), fetched=source)
            return File(repository, repository.root)

        return self._stage.once(key, fetch)
