"""What the tables of options are made of.

A table is a frozen dataclass. Each field that is declared with `number`, `integer`, `choice`, `flag` or `text` is a
row, from which the command line, the nodes, the demo and the shared workflow make a control. Editor workflows store
widget values by position, so a new row goes at the end of its table.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

from .errors import FreeMEFError

DEFAULT = "default"  # how a widget shows a choice whose value is None


@dataclass(frozen=True)
class Option:
    """One row. Widgets cannot hold None, so they show it as `DEFAULT`, 0 or an empty text."""

    kind: type  # float, int, bool or str
    default: Any
    advice: str  # when to change it: the tooltip, and the command line's help
    limits: tuple[float, float] | None = None  # of a number; both ends are allowed
    step: float = 1  # of a slider
    choices: Mapping[Any, str] = field(default_factory=dict)  # each value, and what it is for if that needs saying
    parse: Callable[[str], Any] = str  # from a typed text to the value
    metavar: str | None = None  # stands for the value in the command line's help
    main: bool = False  # the demo shows main options first, and folds the others away
    checked: bool = True  # False if Python may pass more than the choices
    has_widget: bool = True  # False if the nodes and the demo get the value in another way
    stage: str = ""  # for `Settings`: the stage that takes it
    name: str = ""  # the field's, which is Python's keyword
    flag_name: str = ""  # on the command line, if it differs from `name`
    widget_name: str = ""  # in the nodes and the demo, if it differs from `name`

    @property
    def help(self) -> str:
        """The advice, followed by what each choice is for."""
        return " ".join([self.advice, *(f"{value}: {about}." for value, about in self.choices.items() if about)])

    @property
    def widget_choices(self) -> list[Any]:
        return [DEFAULT] * (self.default is None) + list(self.choices)

    def check(self, value: Any) -> None:
        if not self.checked or (value is None and self.default is None):
            return
        words = (self.flag_name or self.name).replace("_", " ")
        if self.choices and value not in tuple(self.choices):
            raise FreeMEFError(f"There is no {words} {value!r}. Use one of: {', '.join(map(str, self.choices))}.")
        if self.limits is not None:
            low, high = self.limits
            if not isinstance(value, Real) or not low <= float(value) <= high:
                raise FreeMEFError(f"The {words} cannot be {value}. Use {low} to {high}.")

    def from_text(self, typed: str) -> Any:
        """The value of a text option. An empty text means the default."""
        return self.parse(typed) if typed else self.default

    def to_widget(self, value: Any) -> Any:
        if value is not None:
            return value
        return DEFAULT if self.choices else self.kind()

    def from_widget(self, shown: Any) -> Any:
        if shown is None or shown == self.to_widget(self.default):
            return self.default
        if self.choices:
            return shown
        return self.from_text(shown.strip()) if self.kind is str else self.kind(shown)


def number(default: float, low: float, high: float, advice: str, step: float = 0.05, **details: Any) -> Any:
    """A row for a number from `low` to `high`. In every kind of row, `details` are fields of `Option`."""
    return _row(Option(float, default, advice, (low, high), step, **details))


def integer(default: int | None, low: int, high: int, advice: str, **details: Any) -> Any:
    """A row for a whole number. With a default of None, `low` must be above 0."""
    return _row(Option(int, default, advice, (low, high), **details))


def choice(default: Any, choices: Mapping[Any, str] | Iterable[Any], advice: str, **details: Any) -> Any:
    """A row for one of a few values. A mapping also says what each is for."""
    described = choices if isinstance(choices, Mapping) else dict.fromkeys(choices, "")
    return _row(Option(type(next(iter(described))), default, advice, choices=described, **details))


def flag(default: bool, advice: str, **details: Any) -> Any:
    """A row that is on or off. The command line has --NAME and --no-NAME."""
    return _row(Option(bool, default, advice, **details))


def text(default: str | None, advice: str, **details: Any) -> Any:
    """A row that is typed. Give `parse` if its value is not the text itself."""
    return _row(Option(str, default, advice, **details))


def _row(option: Option) -> Any:
    return field(default=option.default, metadata={"option": option})


@dataclass(frozen=True)
class Table:
    """The base of the tables. Making one checks every row's value."""

    def __post_init__(self) -> None:
        for option in self.options():
            option.check(getattr(self, option.name))

    @classmethod
    def options(cls, stage: str | None = None) -> list[Option]:
        """The rows in order: all of them, or those of one stage."""
        rows = [(each.name, each.metadata["option"]) for each in fields(cls) if "option" in each.metadata]
        return [
            replace(row, name=name, flag_name=row.flag_name or name, widget_name=row.widget_name or name)
            for name, row in rows
            if stage in (None, row.stage)
        ]

    @classmethod
    def widgets(cls, stage: str | None = None) -> list[Option]:
        """The rows that the nodes and the demo show, in the order that workflows store their values."""
        return [option for option in cls.options(stage) if option.has_widget]

    def values(self, stage: str | None = None) -> dict[str, Any]:
        """The rows' values, as keywords."""
        return {option.name: getattr(self, option.name) for option in self.options(stage)}

    def changes(self) -> dict[str, Any]:
        """The values that differ from their defaults. A row that is added later leaves these as they were."""
        return {row.name: value for row in self.options() if (value := getattr(self, row.name)) != row.default}


def from_widgets(options: Iterable[Option], shown: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords from widgets' values. A widget that is missing, as in an older workflow, has its default."""
    return {option.name: option.from_widget(shown.get(option.widget_name)) for option in options}
