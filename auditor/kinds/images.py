"""The images of a pod's containers."""

from functools import cache

import msgspec
from msgspec import Raw, Struct

from auditor.kinds.kind import NULL
from auditor.kinds.runtime import Containers

UNSEEN = ""  # in place of an image that the input does not show


class Images(Struct, frozen=True, cache_hash=True, gc=False):
    """One for each container, as written. Pods with the same images share one instance."""

    containers: tuple[str, ...]  # never empty, since every pod has a container
    init: tuple[str, ...] = ()
    ephemeral: tuple[str, ...] = ()

    @property
    def all(self) -> tuple[str, ...]:
        return self.containers + self.init + self.ephemeral


UNREAD = Images((UNSEEN,))


class _Container(Struct, frozen=True, gc=False):
    image: str | None = None


_Containers = tuple[_Container, ...] | None
_decode = msgspec.json.Decoder(_Containers).decode
_MALFORMED = (_Container(),)


class ImageReader:
    def __init__(self) -> None:
        self._shared = cache(_images)

    def of(self, decoded: tuple[Containers, ...]) -> Images:
        return self._shared(*decoded)

    def read(self, containers: Raw, init: Raw, ephemeral: Raw) -> Images:
        """Whatever else is wrong with the containers."""
        return self._shared(
            _containers(containers),
            None if init is NULL else _containers(init),
            None if ephemeral is NULL else _containers(ephemeral),
        )


def _containers(raw: Raw) -> _Containers:
    try:
        found: _Containers = _decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _MALFORMED
    return found


def _images(*lists: _Containers | Containers) -> Images:
    containers, init, ephemeral = (tuple(c.image or UNSEEN for c in each or ()) for each in lists)
    return Images(containers or (UNSEEN,), init, ephemeral)
