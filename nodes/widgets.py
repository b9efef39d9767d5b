"""The nodes' widgets, made from the tables of options.

An API workflow fails on a required input that it does not name, and an editor workflow stores widget values by
position. So each node names the inputs that it requires, and every other row follows them as an optional input.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from comfy_api.latest import io

from freemef_core.base.options import Settings
from freemef_core.base.rows import Option, from_widgets

from . import folders

REQUIRED_LOOK = "look", "exposure", "highlights", "shadows", "contrast", "saturation", "temperature", "tint"
DEVICE = next(option for option in Settings.options() if option.name == "device")  # only the nodes have it as a widget


class Widgets:
    """Some rows as a node's inputs. `optional_first` fixes the order of optional ones that come from several tables."""

    def __init__(self, options: Iterable[Option], required: Sequence[str], optional_first: Sequence[str] = ()) -> None:
        self._options = {option.widget_name: option for option in options}
        self._required = required
        self._optional = [name for name in dict.fromkeys([*optional_first, *self._options]) if name not in required]

    def required(self) -> list[Any]:
        return [widget(self._options[name]) for name in self._required]

    def optional(self, **own: Any) -> list[Any]:
        """`own` are the node's inputs that are not rows. `optional_first` gives them their places."""
        return [own.get(name) or widget(self._options[name], optional=True) for name in self._optional]

    def values(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Keywords for the core, from the inputs that the host passed."""
        return from_widgets(self._options.values(), inputs)


def widget(option: Option, optional: bool = False) -> Any:
    name, default = option.widget_name, option.to_widget(option.default)
    if option.name == "model":  # a node may not name any file on the machine, as the command line does
        tooltip = "The bundled model suits photographs of any size. Others go in models/freemef."
        return io.Combo.Input(name, options=folders.model_names(), tooltip=tooltip)
    common = {"default": default, "tooltip": option.help, "optional": optional}
    if option.choices:
        return io.Combo.Input(name, options=option.widget_choices, **common)
    if option.limits is None:
        return (io.Boolean if option.kind is bool else io.String).Input(name, **common)
    low, high = option.limits
    if option.default is None:
        low, common["tooltip"] = 0, f"{option.help} 0 turns this off."
    return (io.Int if option.kind is int else io.Float).Input(name, min=low, max=high, step=option.step, **common)
