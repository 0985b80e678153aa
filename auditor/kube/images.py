"""Globs for container images, as regular expressions that Python and CEL read alike.

An image is matched as it is written. A wildcard stands only for characters that an image can have,
so no glob matches a placeholder, a line break or an absent image.
"""

import re
from functools import lru_cache

_TOKEN = re.compile(r"\*+|.", re.DOTALL)
_PART_OF_A_TAG = re.compile(r":[^/:@]*[^/:@*][^/:@]*$")


def to_regex(*globs: str) -> str:
    """An anchored expression that matches any of the globs."""
    return f"^({'|'.join(map(_translate, globs))})$"


def _translate(glob: str) -> str:
    def translate(token: re.Match[str]) -> str:
        if token[0][0] not in "*?":
            return re.escape(token[0])
        before, after = glob[: token.start()], glob[token.end() :]
        star = token[0] != "?"
        # Before the first slash it would let the image choose its registry: busybox:5000/evil.
        slash = "/" in before or (star and not before and after[:1] in ("", "/", ":", "@"))
        # A digest overrides the tag beside it, so it would undo a glob such as app:v1.*
        digest = star and not after and not _PART_OF_A_TAG.search(before)
        repeat = "" if not star else "*" if before or after else "+"
        return rf"[-\w.:+{'/' if slash else ''}{'@' if digest else ''}]{repeat}"

    return _TOKEN.sub(translate, glob)


@lru_cache(maxsize=4096)
def _compiled(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(to_regex(*globs), re.ASCII)


def matches(image: str, *globs: str) -> bool:
    return _compiled(globs).fullmatch(image) is not None
