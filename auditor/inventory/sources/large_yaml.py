"""A long list in YAML as kubectl prints it, turned into JSON on several cores.

rapidyaml does that many times faster than libyaml's events can be read. It knows nothing of YAML
1.1, in which `yes` and `0755` are not text, so such a word is marked and given its value later. An
item with a line that the two might take differently in another way, as an alias, goes to libyaml.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import pairwise

import msgspec

from auditor.inventory.kinds.from_yaml import yaml_documents
from auditor.util import parallel
from auditor.util.yamltree import plain_scalar

SMALLEST_FILE = 2**21
_PART = 2**19
_START = b"apiVersion: v1\nitems:\n- "
_END = re.compile(rb'\nkind: List\n(metadata:\n(  (resourceVersion|selfLink): ""\n)+)?\s*')
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
_LINE = re.compile(rf"(?: *- )* *(?:(?P<key>{_QUOTED}|[^\"'\s].*?) *:(?: +|$))?(?P<value>.*)")
_AS_IN_JSON = re.compile(r"true|false|null|0|-?[1-9][0-9]{0,17}|\{\}|\[\]|[|>][-+]?")
_STARTS_TEXT = re.compile(r"""[\w"'/$(^=+.\\<;)~]|-\S""")
_MAY_BE_A_NUMBER = re.compile(r"(?i)[-+]?(\.?(nan|inf|infinity)|[.0-9][-+.\w]*)")
_MARK = b"plainScalarOfYaml11"
_MARKED = re.compile(rb'"%b([^" \\]*)"' % _MARK)


def as_json(data: bytes) -> list[bytes] | None:
    """The pieces of the same list. None if it is not such a one, or a part of it is not valid."""
    end = data.rfind(b"\nkind: List\n")
    if len(data) < SMALLEST_FILE or not (data.startswith(_START) and _END.fullmatch(data, end)):
        return None
    starts = range(len(_START) - 3, end, _PART)
    cuts = {data.find(b"\n- ", start, end) for start in starts} - {-1}
    spans = list(pairwise([*sorted(cuts), end]))
    convert = _Lines().converted

    def part(number: int) -> bytes:
        start, stop = spans[number]
        return b",".join(map(convert, data[start:stop].split(b"\n- ")[1:]))

    # rapidyaml would print the line on which it fails, and that may hold a secret.
    parts = parallel.results_of(part, len(spans), here_too=False)
    if len(parts) < len(spans):
        return None
    items = [piece for number in range(len(spans)) for piece in (b",", parts[number])]
    return [b'{"apiVersion":"v1","items":[', *items[1:], b'],"kind":"List"}']


class _Differs(Exception):
    """The two libraries might not take a line alike."""


class _Lines(dict[bytes, bytes]):
    """Each line as rapidyaml is to get it. Most lines come again and again."""

    def __missing__(self, line: bytes) -> bytes:
        if line and not line.startswith(b"  "):
            raise ValueError("a line is not a part of an item")
        found = self[line] = _for_rapidyaml(line.decode()).encode()
        return found

    def converted(self, item: bytes) -> bytes:
        """An item after its dash, as JSON. One that is not valid raises an error."""
        text = b"  %b\n" % item
        try:
            marked = b"\n".join(map(self.__getitem__, text.split(b"\n")))
        except _Differs:
            if re.search(rb"\n ?[^ \n]", text):
                raise
            (document,) = yaml_documents(text)
            return msgspec.json.encode(document)
        # A mark that is left stood inside a longer text.
        return _MARKED.sub(_value_of, _rapidyaml()(marked)).replace(_MARK, b"")


def _value_of(marked: re.Match[bytes]) -> bytes:
    return msgspec.json.encode(plain_scalar(marked[1].decode()))


@cache
def _rapidyaml() -> Callable[[bytes], bytes]:
    import ryml

    tree = ryml.Tree()

    def convert(text: bytes) -> bytes:
        tree.clear()
        tree.clear_arena()
        ryml.parse_in_arena(text, tree)
        room = bytearray(8 * len(text) + 1024)
        indented: bytes = ryml.emit_json_in_place(tree, room)
        return msgspec.json.format(indented, indent=-1)

    return convert


def _for_rapidyaml(line: str) -> str:
    """The line may hold a key and a value, or be a part of a longer text."""
    parts = _LINE.fullmatch(line)
    if not (parts and line.isprintable()) or _MARK.decode() in line:
        raise _Differs
    key, value, start = parts["key"], parts["value"].rstrip(), parts.start("value")
    if key and (key == "<<" or " #" in key or not _STARTS_TEXT.match(key)):
        value = line
    elif not value or _AS_IN_JSON.fullmatch(value):
        return line
    elif _STARTS_TEXT.match(value):
        word = value.partition(" #")[0].rstrip()
        if not _MAY_BE_A_NUMBER.fullmatch(word) and plain_scalar(word) == word:
            return line
        if line[:start].strip():  # alone on its line, it could be all of a | block
            return f"{line[:start]}{_MARK.decode()}{line[start:]}"
    if not _is_json(value):
        raise _Differs
    return line


def _is_json(text: str) -> bool:
    """As kubectl's annotation of the last applied object is."""
    with suppress(msgspec.DecodeError, RecursionError):
        return isinstance(msgspec.json.decode(text), dict)
    return False
