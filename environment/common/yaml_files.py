"""Reading YAML as people really save it, and writing it."""

import codecs
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from environment.common.errors import UserError

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
# What word processors and web pages put in place of spaces, quotes and minus signs.
_PLAIN = str.maketrans("\u00a0\u201c\u201d\u2018\u2019\u2212", " \"\"''-", "\u200b\ufeff\x1a")


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a file, with underscores for the hyphens in its top-level keys."""
    text = _read_text(path)
    try:
        _check_keys(YAML(typ="safe", pure=True).compose(text), path)
        content = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}.") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if content is None:
        raise UserError(f"{path} is empty.")
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of `key: value`, with a space after the colon.")
    return {_key_name(key): value for key, value in content.items()}


def to_yaml(content: Mapping[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # Escaped, because reading straightens curly quotes and the like.
    writer.allow_unicode = False
    writer.dump(dict(content), text)
    return text.getvalue()


def _key_name(key: object) -> str:
    return str(key).lstrip("-").replace("-", "_")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return "".join(
        line.expandtabs(4).rstrip() + "\n" for line in text.translate(_PLAIN).splitlines()
    )


def _check_keys(root: Node | None, path: Path) -> None:
    """Refuse a key given twice in either spelling, and aliases that expand without end."""
    pending = [root]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, SequenceNode):
            pending += node.value
        elif isinstance(node, MappingNode):
            lines: dict[str, int] = {}
            for key, value in node.value:
                name, line = _key_name(key.value), key.start_mark.line + 1
                if name in lines:
                    raise UserError(
                        f"{path}, line {line}: {key.value} is already given on line {lines[name]}."
                    )
                lines[name] = line
                pending.append(value)
    raise UserError(f"{path} holds more than the limit of {MAX_VALUES:,} values.")
