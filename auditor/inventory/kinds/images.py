"""The images of a pod's containers."""

import msgspec
from msgspec import Raw, Struct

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


class _Container(Struct, gc=False):
    image: str | None = None


_decode = msgspec.json.Decoder(tuple[_Container, ...] | None).decode


def read_images(containers: Raw, init: Raw, ephemeral: Raw) -> Images:
    """From the three lists of a pod spec, whatever else is wrong with the containers."""
    return Images(_images(containers) or (UNSEEN,), _images(init), _images(ephemeral))


def _images(containers: Raw) -> tuple[str, ...]:
    try:
        return tuple([container.image or UNSEEN for container in _decode(containers) or ()])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return (UNSEEN,)
