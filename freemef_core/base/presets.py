"""Presets: the options that suit many brackets, as one JSON file that people may also edit by hand.

The file holds `version`, and an object for each table of options. Whatever it leaves out has its default.
"""

import json
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from .errors import FreeMEFError
from .look import Look
from .options import Delivery, Settings
from .rows import Option

VERSION = 1
MAX_BYTES = 100_000  # a preset has about a thousand; a larger file is something else

_TABLES: dict[str, Any] = {"settings": Settings, "look": Look, "delivery": Delivery}
# These belong to one bracket or one machine. A preset from a stranger must not name a file or a download, either.
_NOT_STORED = "reference", "ev", "model", "device", "mask", "mask_frame", "area_mask"
_JSON_TYPES: dict[type, tuple[str, tuple[type, ...]]] = {
    float: ("a number", (int, float)),
    int: ("a whole number", (int,)),
    bool: ("true or false", (bool,)),
    str: ("a text in quotes", (str,)),
}


@dataclass(frozen=True)
class Preset:
    settings: Settings = field(default_factory=Settings)
    look: Look = field(default_factory=Look)
    delivery: Delivery = field(default_factory=Delivery)

    def to_json(self) -> str:
        """The file's text. It lists every option that a preset can hold, so that there is something to edit."""
        tables = {
            key: {name: _plain(row, getattr(getattr(self, key), name)) for name, row in _stored_rows(key).items()}
            for key in _TABLES
        }
        return json.dumps({"version": VERSION, **tables}, indent=2) + "\n"

    @classmethod
    def from_json(cls, content: str | bytes) -> "Preset":
        """Bytes may be in any encoding that Notepad offers: UTF-8 or UTF-16, with or without a byte order mark."""
        try:
            document = json.loads(content, parse_float=_number, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            raise FreeMEFError(f"It is not valid JSON at line {error.lineno}, column {error.colno}.") from None
        except (ValueError, RecursionError):
            raise FreeMEFError("It is not a JSON text in UTF-8 or UTF-16.") from None
        version = document.get("version") if isinstance(document, dict) else None
        if type(version) is not int or version < 1:
            raise FreeMEFError(f'It must state its format as a whole number, as in "version": {VERSION}.')
        if version > VERSION:
            raise FreeMEFError(f'Its "version" is {version}, which needs a newer FreeMEF.')
        _check_keys(document, ["version", *_TABLES], "")
        return cls(**{key: _table(key, document.get(key, {})) for key in _TABLES})


def read_preset(path: str | Path) -> Preset:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise FreeMEFError("It is too large to be one.")
        return Preset.from_json(content)
    except OSError as error:
        raise FreeMEFError(f"The preset {path} cannot be read ({error.strerror or error}).") from None
    except FreeMEFError as error:
        raise FreeMEFError(f"The preset {path} cannot be used. {error}") from None


def _stored_rows(key: str) -> dict[str, Option]:
    return {row.name: row for row in _TABLES[key].options() if row.name not in _NOT_STORED}


def _plain(row: Option, value: Any) -> Any:
    """As a type of Python's own, since JSON cannot write NumPy's."""
    return None if value is None else row.kind(value)


def _number(written: str) -> float:
    """Many programs write 95 as 95.0."""
    return int(value) if (value := float(written)).is_integer() else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise FreeMEFError(f"It has the key {json.dumps(key)} twice. Remove one.")
        found[key] = value
    return found


def _check_keys(values: dict[str, Any], known: list[str], prefix: str) -> None:
    for key in values:
        if key not in known:
            choices = get_close_matches(key.lower(), known, 1) or known
            raise FreeMEFError(f"A preset has no key {json.dumps(prefix + key)}. Use {', '.join(choices)}.")


def _table(key: str, values: Any) -> Any:
    if not isinstance(values, dict):
        raise FreeMEFError(f'"{key}" must be an object in braces.')
    rows = _stored_rows(key)
    _check_keys(values, list(rows), f"{key}.")
    for name, value in values.items():
        expected, types = _JSON_TYPES[rows[name].kind]
        if type(value) not in types and not (value is None and rows[name].default is None):
            raise FreeMEFError(f'"{key}.{name}" must be {expected}.')
        try:
            _TABLES[key](**{name: value})
        except (FreeMEFError, OverflowError) as error:
            raise FreeMEFError(f'"{key}.{name}": {error}') from None
    return _TABLES[key](**values)
