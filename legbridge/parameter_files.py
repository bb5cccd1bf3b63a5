"""Read ROS parameter files as people write them, and refuse what would be ignored.

A value is read as the type that its parameter declares, whatever YAML would guess from
its spelling.
"""

from __future__ import annotations

import difflib
import itertools
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Tuple, TypeVar

import yaml

from legbridge.errors import InputError, blame, unknown_name
from legbridge.files import read_bytes, shipped
from legbridge.parameters import Declaration, declarations, unknown_parameter, updated
from legbridge.yaml_files import LARGEST_YAML, MERGE, line_of, parse_nodes

T = TypeVar("T")

FORMAT_VERSION = 1
_ROS_OWN = {
    "use_sim_time": Declaration(False, "Follow /clock."),
    "start_type_description_service": Declaration(
        True, "Answer queries about message types."
    ),
}
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}
_MISSPELLING = 0.72  # how alike two names must be for one to be a slip for the other

NODES = ("bridge", "watchdog", "sim", "trainer", "check")
_MARKER = "ros__parameters"
_Keys = Tuple[yaml.Node, ...]


@dataclass(frozen=True)
class ParameterEntry:
    """One value in a parameter file, with the node that it is for."""

    namespace: str
    """A pattern with a slash at each end, or empty if the section gives none."""
    node: str
    """The node's name, or a pattern."""
    name: str
    value: yaml.Node
    line: int
    section_line: int


def load_parameters(
    kind: type[T],
    node: str,
    paths: Iterable[str | Path | None],
    overrides: Mapping[str, Any] | None = None,
    namespace: str = "/",
) -> T:
    """The set `kind` for `node`: defaults, then each file in turn, then `overrides`."""
    values = read_values(kind, node, paths, namespace)
    return apply_values(kind(), {**values, **(overrides or {})})


def apply_values(parameters: T, values: Mapping[str, Any]) -> T:
    """`parameters` with the result of `read_values`. ROS's own are left to ROS."""
    ours = {name: value for name, value in values.items() if name not in _ROS_OWN}
    return updated(parameters, ours)


def read_values(
    kind: type,
    node: str,
    paths: Iterable[str | Path | None],
    namespace: str = "/",
    renamed: str = "",
) -> dict[str, Any]:
    """What the files set for `node`, validated, by dotted name.

    `renamed` is the node's name after remapping. A path that is None is skipped.
    """
    known = {**declarations(kind), **_ROS_OWN}
    names = {node, renamed} - {""}
    values: dict[str, Any] = {}
    for path in filter(None, paths):
        with blame(path):
            values.update(_select(read_entries(path), known, names, namespace))
    return values


def parse_assignments(kind: type, assignments: Iterable[str]) -> dict[str, Any]:
    """Words such as ``guards.max_tilt=0.9``, or with ``:=``, as validated values."""
    known = {**declarations(kind), **_ROS_OWN}
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        name = name.rstrip(":").strip()
        if not equals:
            raise InputError(f"{assignment!r} sets nothing; write NAME=VALUE")
        if name not in known:
            raise unknown_parameter(name, known)
        is_quoted = text.startswith(("'", '"'))
        is_bare_text = isinstance(known[name].default, str) and not is_quoted
        documents = [] if is_bare_text else parse_nodes(text.encode(errors="replace"))
        value = documents[0] if documents else yaml.ScalarNode("", text)
        values[name] = _convert(name, known[name], value)
    return values


def _select(
    entries: list[ParameterEntry],
    known: dict[str, Declaration],
    names: set[str],
    namespace: str,
) -> dict[str, Any]:
    """The values for the node that goes by `names`."""
    _refuse_misnamed_sections(entries, {*NODES, *names})
    ours = [entry for entry in entries if _is_for(entry, names)]
    here = _namespace_to_read(ours, namespace)
    values = {}
    for entry in sorted(ours, key=_precedence):
        with blame(f"line {entry.line}"):
            if entry.name == "format_version":
                _require_format(entry)
            elif entry.name in known:
                value = _convert(entry.name, known[entry.name], entry.value)
                if _in_namespace(here, entry.namespace):
                    values[entry.name] = value
            else:
                _refuse_unknown(entry, known)
    return values


def _is_for(entry: ParameterEntry, names: set[str]) -> bool:
    return any(fnmatchcase(name, entry.node) for name in names)


def _precedence(entry: ParameterEntry) -> tuple[bool, bool]:
    """A section that names the node or its namespace wins over a wildcard."""
    return "*" not in entry.node, bool(entry.namespace.strip("/*"))


def _require_format(entry: ParameterEntry) -> None:
    if entry.value.value not in (str(FORMAT_VERSION), f"{FORMAT_VERSION}.0"):
        raise InputError(
            f"format_version must be {FORMAT_VERSION}; a later one needs a newer "
            "legbridge"
        )


def _refuse_unknown(entry: ParameterEntry, known: Iterable[str]) -> None:
    """An empty group is let through, and so is another node's name under a wildcard."""
    valid = set(known)
    if "*" in entry.node:
        valid |= _shipped_names()
    is_group = any(name.startswith(f"{entry.name}.") for name in valid)
    if is_group and not is_empty(entry.value):
        raise InputError(
            f"{entry.name} is a group; write its parameters on indented lines below it"
        )
    if not is_group and entry.name not in valid:
        raise unknown_parameter(entry.name, valid)


def _shipped_names() -> set[str]:
    """Each of our nodes lists all its parameters in config/."""
    paths = shipped("config").glob("*.yaml")
    return {entry.name for path in paths for entry in read_entries(path)}


def _refuse_misnamed_sections(entries: list[ParameterEntry], names: set[str]) -> None:
    """A file may have sections for other packages' nodes, unless meant for ours."""
    foreign = [entry for entry in entries if not _is_for(entry, names)]
    for entry in foreign:
        is_slip = difflib.get_close_matches(entry.node, names, cutoff=_MISSPELLING)
        if is_slip or len(foreign) == len(entries):
            error = unknown_name("node", entry.node, names)
            raise InputError(f"line {entry.section_line}: {error}")


def _in_namespace(namespace: str, pattern: str) -> bool:
    if not pattern:
        return True
    return fnmatchcase(namespace, pattern) or namespace == pattern.replace("**/", "")


def _namespace_to_read(entries: list[ParameterEntry], namespace: str) -> str:
    """The node's own. A node that has none takes the file's, if that has just one."""
    if namespace.strip("/"):
        return f"/{namespace.strip('/')}/"
    patterns = {entry.namespace for entry in entries}
    named = sorted(pattern for pattern in patterns if pattern and "*" not in pattern)
    if len(named) > 1:
        raise InputError(
            f"has sections for the namespaces {', '.join(named)}; start the node in "
            "one of them"
        )
    return named[0] if named else "/"


def _convert(name: str, declaration: Declaration, value: yaml.Node) -> Any:
    default = declaration.default
    if isinstance(default, tuple) and isinstance(value, yaml.SequenceNode):
        example = default[0] if default else ""
        items = [_scalar(name, item, example) for item in value.value]
        return declaration.validate(name, items)
    return declaration.validate(name, _scalar(name, value, default))


def _scalar(name: str, node: yaml.Node, example: Any) -> Any:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError(f"{name} must be a plain value, such as {example!r}")
    text = "" if is_empty(node) else node.value
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise InputError(f"{name} has unreadable letters; save the file as UTF-8")
    return _BOOLEANS.get(text.lower(), text) if isinstance(example, bool) else text


def read_entries(path: str | Path) -> list[ParameterEntry]:
    documents = parse_nodes(read_bytes(path, LARGEST_YAML))
    leaves = itertools.chain.from_iterable(map(_leaves, documents))
    entries = []
    first_lines: dict[tuple[str, str, str], int] = {}
    for keys, value in leaves:
        line = line_of(keys[-1] if keys else value)
        words = [key.value for key in keys if key.value != MERGE]
        if is_empty(value) and _MARKER not in words[:-1]:
            continue
        entry = _entry(keys, words, value, line)
        is_merged = len(words) < len(keys)
        if not is_merged and not is_empty(value):
            identity = (entry.namespace, entry.node, entry.name)
            if identity in first_lines:
                raise InputError(
                    f"line {line}: {entry.name} is already set on line "
                    f"{first_lines[identity]}; keep one of them"
                )
            first_lines[identity] = line
        entries.append(entry)
    return entries


def is_empty(value: yaml.Node) -> bool:
    is_mapping = isinstance(value, yaml.MappingNode)
    return value.tag.endswith(":null") or (is_mapping and not value.value)


def _leaves(tree: yaml.Node, keys: _Keys = ()) -> Iterator[tuple[_Keys, yaml.Node]]:
    """Each value, with the keys that lead to it."""
    has_children = isinstance(tree, yaml.MappingNode) and tree.value
    if not has_children:
        yield keys, tree
        return
    # Merged values come first, so that a mapping's own keys win.
    for key, value in sorted(tree.value, key=lambda item: item[0].value != MERGE):
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"line {line_of(key)}: a key must be a plain name")
        merges_several = key.value == MERGE and isinstance(value, yaml.SequenceNode)
        for part in value.value if merges_several else [value]:
            yield from _leaves(part, (*keys, key))


def _entry(
    keys: _Keys, words: list[str], value: yaml.Node, line: int
) -> ParameterEntry:
    if _MARKER not in words[1:-1]:
        misspelt = [line_of(key) for key in keys if key.value.startswith("ros")]
        raise InputError(
            f"line {misspelt[0] if misspelt else line}: {'.'.join(words) or 'this'} is "
            "not in a node's section; parameters go under a node's name "
            f"({', '.join(NODES)} or /**) and then '{_MARKER}:', with two underscores"
        )
    marker = words.index(_MARKER)
    *spaces, node = "/".join(word.strip("/") for word in words[:marker]).split("/")
    return ParameterEntry(
        namespace="/".join(["", *spaces, ""]) if spaces else "",
        node=node,
        name=".".join(words[marker + 1 :]),
        value=value,
        line=line,
        section_line=line_of(keys[marker - 1]),
    )
