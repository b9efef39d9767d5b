"""The page's controls, made from the tables of options."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from freemef_core.base.look import LOOKS, Look
from freemef_core.base.options import MASKING, RESTORE, Delivery, Settings
from freemef_core.base.rows import Option

FUSION = [option for option in Settings.widgets(RESTORE) if option.name not in MASKING]
LOOK = Look.widgets()
DELIVERY = Delivery.widgets()


def controls(options: Sequence[Option], folded_title: str, with_advice: bool = True) -> list[Any]:
    """A control for each row, returned in the rows' order. The main ones come first, and the rest are folded away."""
    made = {option.name: _control(option, with_advice) for option in options if option.main}
    if len(made) < len(options):
        with gr.Accordion(folded_title, open=False):
            made |= {option.name: _control(option, True) for option in options if not option.main}
    return [made[option.name] for option in options]


def by_name(options: Sequence[Option], values: Sequence[Any]) -> dict[str, Any]:
    """The values of the rows' controls, under their widgets' names."""
    return {option.widget_name: value for option, value in zip(options, values, strict=True)}


def _control(option: Option, with_advice: bool) -> Any:
    label, value = option.widget_name.replace("_", " ").capitalize(), option.to_widget(option.default)
    if option.widget_name == "look":  # the demo has the bundled model only, whose own look is the first
        return gr.Radio(list(LOOKS), value=next(iter(LOOKS)), label=label)
    common: dict[str, Any] = {"value": value, "label": label, "info": option.advice if with_advice else None}
    if option.choices:
        return gr.Dropdown(option.widget_choices, **common)
    if option.limits is None:
        return gr.Checkbox(**common) if option.kind is bool else gr.Textbox(**common)
    if option.default is None:
        return gr.Number(value, label=label, info=f"{option.advice} 0 turns this off.", precision=0)
    return gr.Slider(*option.limits, step=option.step, **common)
