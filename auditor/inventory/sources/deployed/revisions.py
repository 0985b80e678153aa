"""Which branch or tag a Git source deploys."""

import re
from collections.abc import Sequence
from contextlib import suppress


def ref_for(revision: str, refs: Sequence[str]) -> str:
    """The ref of that name, or else the newest tag in that range of versions, or ''."""
    from semantic_version import NpmSpec, Version  # few scans need it

    for named in (f"refs/heads/{revision}", f"refs/tags/{revision}"):
        if named in refs:
            return named
    tags = {}
    for ref in refs:
        with suppress(ValueError):
            tags[Version(re.sub("^refs/tags/v?", "", ref))] = ref
    # Flux and Argo CD also allow commas, and a space after an operator.
    in_npm_form = re.sub(r"([<>=~^]) +", r"\1", " ".join(revision.replace(",", " ").split()))
    with suppress(ValueError):
        return tags.get(NpmSpec(in_npm_form).select(tags), "")
    return ""
