"""The options that `fuse` and `batch` share, made from the tables of options."""

import os
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import FreeMEFError
from ..base.look import Look
from ..base.options import Delivery, Settings
from ..base.presets import Preset, read_preset
from ..base.rows import Option, Table
from ..files.atomic import replacing
from ..pipeline import Pipeline

_GROUPS: dict[str, type[Table]] = {"fusion": Settings, "look": Look, "output": Delivery}


def add_device(parser: ArgumentParser) -> None:
    _add(parser, next(option for option in Settings.options() if option.name == "device"))
    parser.set_defaults(device=Settings.device)


def add_verbose(parser: ArgumentParser) -> None:
    advice = "show what was decided, each stage's time, and libraries' own messages"
    parser.add_argument("-v", "--verbose", action="store_true", help=advice)


def add_shared_arguments(parser: ArgumentParser, without: Container[str] = ()) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    parser.add_argument("--preset", type=Path, metavar="FILE", help="start from these saved options")
    parser.add_argument("--save-preset", type=Path, metavar="FILE", help="also save the options, as JSON")
    add_verbose(parser)
    parser.epilog = "Join a list that starts with a minus sign to its option, as in --ev=-2,0,2."
    for title, table in _GROUPS.items():
        group = parser.add_argument_group(title)
        for option in table.options():
            if option.name not in without:
                _add(group, option)


def pipeline_from(arguments: Namespace) -> Pipeline:
    """The options that were given, over the preset's if there is one."""
    preset = read_preset(arguments.preset) if arguments.preset else Preset()
    return Pipeline(*(_changed(table, arguments) for table in (preset.settings, preset.look, preset.delivery)))


def save_preset(pipeline: Pipeline, arguments: Namespace) -> None:
    """Only a preset is ever replaced, and one with other options only if that is asked for."""
    if (path := arguments.save_preset) is None:
        return
    text = Preset(pipeline.settings, pipeline.look, pipeline.delivery).to_json()
    if os.path.lexists(path) and read_preset(path).to_json() != text and not arguments.overwrite:
        raise FreeMEFError(f"{path} exists. Choose another name, or pass --overwrite.")
    with replacing(path) as draft:
        draft.write_text(text, encoding="ascii")


def _add(parser: Any, option: Option) -> None:
    """An option that is not given stays out of the parsed arguments."""
    details: dict[str, Any] = {"dest": option.flag_name, "default": SUPPRESS, "help": option.help.replace("%", "%%")}
    if option.kind is bool:
        details["action"] = BooleanOptionalAction
    else:
        details["metavar"] = option.metavar or (option.limits and "{}..{}".format(*option.limits))
        details["help"] += f" (default {option.default})" if option.default else ""
        details.update(type=option.kind, choices=list(option.choices) or None)
    parser.add_argument(f"--{option.flag_name.replace('_', '-')}", **details)


def _changed(table: Table, arguments: Namespace) -> Any:
    given = ((row, getattr(arguments, row.flag_name)) for row in table.options() if row.flag_name in arguments)
    return replace(table, **{row.name: row.from_text(value) if row.kind is str else value for row, value in given})
