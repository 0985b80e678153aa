"""Notes on what a scan could not see."""

from typing import Literal

from msgspec import Struct

# info: worth knowing. partial: input is missing, which --allow-partial accepts.
# error: the scan is incomplete whatever the flags say.
Level = Literal["info", "partial", "error"]


class Note(Struct, frozen=True):
    code: str
    message: str
    level: Level = "info"
    cluster: str = ""
