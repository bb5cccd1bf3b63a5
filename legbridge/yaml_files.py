"""Read YAML as people save it and as strangers send it, and write it with comments.

Nothing in a file is ever run, and its size is bounded even where it uses aliases.
"""

from __future__ import annotations

import textwrap
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Iterator, Mapping

import yaml

from legbridge.errors import InputError
from legbridge.files import MEGABYTE, decode_text, printable

LARGEST_YAML = MEGABYTE
MOST_VALUES = 200_000  # an env.yaml of Isaac Lab has about 3,000
DEEPEST = 60  # and is nested 10 deep
MERGE = "<<"
_WIDTH = 88  # characters


@dataclass(frozen=True)
class Unloaded:
    """Stands where a file asked for a Python object."""

    name: str

    def __repr__(self) -> str:
        return f"the Python object {self.name}, which is not loaded"


class _Loader(yaml.SafeLoader):
    """Counts values as if every alias were expanded."""

    def __init__(self, content: bytes) -> None:
        # Text that is pasted from a web page has spaces that YAML does not know.
        super().__init__(decode_text(content).replace("\N{NO-BREAK SPACE}", " "))
        self._total = 0
        self._depth = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        before = self._total
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        if self._depth > DEEPEST:
            raise InputError(f"nested more than {DEEPEST} deep; check the file")
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias whose anchor has no size yet lies inside it, and never ends.
        self._total += self._sizes.get(id(node), MOST_VALUES) if is_alias else 1
        if self._total > MOST_VALUES:
            raise InputError(
                f"over {MOST_VALUES:,} values once its aliases are expanded; it may be "
                "an alias bomb"
            )
        self._sizes.setdefault(id(node), self._total - before)
        return node


class _DataLoader(_Loader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != MERGE:
                if key.value in seen:
                    raise InputError(
                        f"line {line_of(key)}: {key.value} is set twice; keep one"
                    )
                seen.add(key.value)
        return node


class _TagLoader(_DataLoader):
    """Reads the tags in other trainers' files as plain data."""

    def construct_tagged(self, tag: str, node: yaml.Node) -> Any:
        name = tag.rpartition("2002:")[2]
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        if name == "python/tuple" and isinstance(node, yaml.SequenceNode):
            return tuple(self.construct_sequence(node, deep=True))
        if name.startswith("python/name:"):
            return name.partition(":")[2]
        # All of Isaac Lab's slices mean "every one".
        return None if name.endswith("builtins.slice") else Unloaded(name)


_TagLoader.add_multi_constructor("", _TagLoader.construct_tagged)
_TagLoader.add_constructor(
    "tag:yaml.org,2002:timestamp", lambda loader, node: node.value
)


class _TextLoader(_DataLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag = super().resolve(kind, value, implicit)
        if kind is yaml.ScalarNode and not tag.endswith((":null", ":merge")):
            return self.DEFAULT_SCALAR_TAG
        return tag


def parse_nodes(content: bytes) -> list[yaml.Node]:
    """Each document as a tree of text, in which every value knows its line."""
    with _readable_errors():
        return list(yaml.compose_all(content, _Loader))


def parse(content: bytes, as_text: bool = False) -> Any:
    """The file's one document, as plain data.

    With `as_text`, numbers stay text for the caller to convert. YAML itself would take
    010 for eight.
    """
    with _readable_errors():
        loaded = yaml.load_all(content, _TextLoader if as_text else _TagLoader)
        documents = [data for data in loaded if data is not None]
    if len(documents) != 1:
        raise InputError(f"holds {len(documents)} YAML documents; give a file with one")
    return documents[0]


def line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


@contextmanager
def _readable_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"line {line}: not valid YAML ({error.problem}); indent with spaces, and "
            "close every bracket"
        ) from None
    except (yaml.YAMLError, ValueError, TypeError, LookupError, RecursionError):
        raise InputError("not a YAML text file; check the path") from None


def dump(values: Mapping[str, Any], comments: Mapping[str, str] | None = None) -> str:
    """`values` as the text of a file.

    `comments` are by dotted name, in which a list's items count from 0. The one for the
    empty name heads the file.
    """
    comments = comments or {}
    lines = [*_comment(comments.get(""), ""), *_lines(values, comments, "", "")]
    return "\n".join(lines).lstrip("\n") + "\n"


def _lines(
    values: Mapping[str, Any], comments: Mapping[str, str], parent: str, indent: str
) -> Iterator[str]:
    for index, (key, value) in enumerate(values.items()):
        name = f"{parent}{key}"
        start = f"{indent}{_flow(key)}:"
        is_long = len(start + _flow(value)) >= _WIDTH
        inner = (
            tuple(f"{name}.{one}" for one in value)
            if isinstance(value, Mapping)
            else ()
        )
        has_comments = any(one.startswith(inner) for one in comments)
        is_section = bool(inner) and (is_long or has_comments)
        if is_section and (not indent or (has_comments and index)):
            yield ""
        yield from _comment(comments.get(name), indent)
        is_list = isinstance(value, (list, tuple)) and bool(value)
        if is_section:
            yield start
            yield from _lines(value, comments, f"{name}.", f"{indent}  ")
        elif is_list and isinstance(value[0], Mapping):
            yield start
            for number, item in enumerate(value):
                yield from _comment(comments.get(f"{name}.{number}"), f"{indent}  ")
                yield f"{indent}  - {_flow(item)}"
        elif is_list and len(value) == 12 and is_long:
            legs = [_flow(value[first : first + 3])[1:-1] for first in range(0, 12, 3)]
            separator = ",\n" + " " * (len(start) + 2)
            yield f"{start} [{separator.join(legs)}]"
        else:
            yield f"{start} {_flow(value)}"


def _flow(value: Any) -> str:
    """`value` on one line, with quotes wherever YAML needs them."""
    # Within a list, a bare number gets no marker for the end of the document.
    text = yaml.safe_dump(
        [value],
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=1 << 20,
    )
    return text.strip()[1:-1]


def _comment(text: str | None, indent: str) -> Iterator[str]:
    """It may quote a user's text, all of which must stay in the comment."""
    for line in text.split("\n") if text else ():
        for part in textwrap.wrap(printable(line), _WIDTH - len(indent) - 2) or [""]:
            yield f"{indent}# {part}".rstrip()
