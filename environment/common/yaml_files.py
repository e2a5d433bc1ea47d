"""Reading YAML as people really save it, and writing it."""

import codecs
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.resolver import VersionedResolver

from environment.common.errors import UserError, cannot
from environment.common.typed_values import SpeltFloat, SpeltInt, without_spelling

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 50
# What word processors and web pages put in place of spaces, quotes and minus signs.
_PLAIN = str.maketrans("\u00a0\u201c\u201d\u2018\u2019\u2212", " \"\"''-", "\u200b\ufeff\x1a")
_TABS = " Lines here are indented with tabs, which YAML does not allow: use spaces."


class _Resolver(VersionedResolver):
    """Python's `None` is null too, as its `True` and `False` are booleans."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        return super().resolve(kind, "null" if value == "None" else value, implicit)


class _Constructor(SafeConstructor):
    """Numbers keep their spelling, and what looks like a date stays text."""

    def construct_yaml_int(self, node: Any) -> int:
        return SpeltInt(super().construct_yaml_int(node)).spelt(node.value)

    def construct_yaml_float(self, node: Any) -> float:
        return SpeltFloat(super().construct_yaml_float(node)).spelt(node.value)


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.construct_yaml_int)
_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.construct_yaml_float)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a file, with underscores for the hyphens in its top-level keys. Its numbers
    are `Spelt`, for `Settings` to read."""
    content = _parse(read_text(path), str(path))
    if content is None:
        raise UserError(f"{path} is empty.")
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of `key: value`, with a space after the colon.")
    return {_key_name(key): value for key, value in content.items()}


def parse_yaml(text: str, source: str) -> Any:
    """The data in YAML or JSON text, which messages call `source`."""
    return without_spelling(_parse(text, source))


def _parse(text: str, source: str) -> Any:
    lines = text.translate(_PLAIN).splitlines()
    reader = _yaml()
    try:
        root = reader.compose("".join(line.expandtabs(4).rstrip() + "\n" for line in lines))
        _check_nodes(root, source)
        return root and reader.constructor.construct_document(root)
    except MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        has_tabs = any(line.lstrip(" -").startswith("\t") and line.strip() for line in lines)
        raise UserError(f"{source}{where}: {error.problem}.{_TABS * has_tabs}") from None
    except UserError:
        raise
    except (YAMLError, ValueError, LookupError, AssertionError, RecursionError) as error:
        raise UserError(f"{source} is not valid YAML: {error}") from None


def to_yaml(content: Mapping[str, Any]) -> str:
    writer, text = _yaml(), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # Escaped, because reading straightens curly quotes and the like.
    writer.allow_unicode = False
    writer.dump(without_spelling(dict(content)), text)
    return text.getvalue()


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Resolver, yaml.Constructor = _Resolver, _Constructor
    return yaml


def _key_name(key: object) -> str:
    return str(key).lstrip("-").replace("-", "_")


def read_text(path: Path) -> str:
    """A small text file, in any of the encodings that editors save in."""
    with cannot("read", path), path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def _check_nodes(root: Node | None, source: str) -> None:
    """Refuse a key given twice in either spelling, and aliases that expand beyond the limits."""
    pending, values, characters = [(root, 0)], 0, 0
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ScalarNode):
            characters += len(node.value)
        elif isinstance(node, SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        elif isinstance(node, MappingNode):
            _check_keys(node, source)
            characters += sum(len(key.value) for key, _ in node.value)
            pending += [(value, depth + 1) for _, value in node.value]
        values += 1
        if values + len(pending) > MAX_VALUES or characters > MAX_BYTES or depth > MAX_DEPTH:
            raise UserError(
                f"{source} holds more than the limit of {MAX_VALUES:,} values, {MAX_BYTES:,} "
                f"characters or {MAX_DEPTH} levels, with its aliases written out."
            )


def _check_keys(mapping: MappingNode, source: str) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode):
            raise UserError(f"{source}, line {line}: a list or a mapping cannot be a key.")
        if (name := _key_name(key.value)) in lines:
            raise UserError(
                f"{source}, line {line}: {key.value} is already given on line {lines[name]}."
            )
        lines[name] = line
