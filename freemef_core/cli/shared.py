"""The options that `fuse` and `batch` share, made from the tables of options."""

from argparse import ArgumentParser, Namespace
from collections.abc import Container
from typing import Any

from ..base.look import Look
from ..base.options import Delivery, Settings
from ..base.rows import Option, Table
from ..pipeline import Pipeline

_GROUPS: dict[str, type[Table]] = {"fusion": Settings, "look": Look, "output": Delivery}


def add_device(parser: ArgumentParser) -> None:
    _add(parser, next(option for option in Settings.options() if option.name == "device"))


def add_verbose(parser: ArgumentParser) -> None:
    advice = "show what was decided, each stage's time, and libraries' own messages"
    parser.add_argument("-v", "--verbose", action="store_true", help=advice)


def add_shared_arguments(parser: ArgumentParser, without: Container[str] = ()) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
    add_verbose(parser)
    parser.epilog = "Join a list that starts with a minus sign to its option, as in --ev=-2,0,2."
    for title, table in _GROUPS.items():
        group = parser.add_argument_group(title)
        for option in table.options():
            if option.name not in without:
                _add(group, option)


def pipeline_from(arguments: Namespace) -> Pipeline:
    settings, look, delivery = (_values(table, arguments) for table in _GROUPS.values())
    return Pipeline(Settings(**settings), Look(**look), Delivery(**delivery))


def _add(parser: Any, option: Option) -> None:
    flag = option.flag_name.replace("_", "-")
    details: dict[str, Any] = {"dest": option.flag_name, "help": option.help.replace("%", "%%")}
    if option.kind is bool and option.default:
        parser.add_argument(f"--no-{flag}", action="store_false", **details)
    elif option.kind is bool:
        parser.add_argument(f"--{flag}", action="store_true", **details)
    else:
        details["metavar"] = option.metavar or (option.limits and "{}..{}".format(*option.limits))
        details["help"] += f" (default {option.default})" if option.default else ""
        parser.add_argument(
            f"--{flag}", type=option.kind, choices=list(option.choices) or None, default=option.default, **details
        )


def _values(table: type[Table], arguments: Namespace) -> dict[str, Any]:
    given = ((option, getattr(arguments, option.flag_name, option.default)) for option in table.options())
    return {option.name: option.from_text(value) if isinstance(value, str) else value for option, value in given}
