"""The page's controls, made from the tables of options."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gradio as gr

from freemef_core.base.look import LOOKS, Look
from freemef_core.base.options import MASKING, Delivery, Settings
from freemef_core.base.presets import Preset
from freemef_core.base.rows import Option, Table

# Thumbnails choose the reference, and the brush makes the masks. A visitor may not name a model file.
FUSION = [option for option in Settings.widgets() if option.name not in (*MASKING, "reference", "model")]
LOOK = Look.widgets()
DELIVERY = Delivery.widgets()
FIRST_LOOK = "natural"  # the demo has the bundled model only, and this is that model's own look


def controls(options: Sequence[Option], folded_title: str, with_advice: bool = True) -> list[Any]:
    """A control for each row, returned in the rows' order. The main ones come first, and the rest are folded away."""
    made = {option.name: _control(option, with_advice) for option in options if option.main}
    if len(made) < len(options):
        with gr.Accordion(folded_title, open=False):
            made |= {option.name: _control(option, True) for option in options if not option.main}
    return [made[option.name] for option in options]


def shown_for(preset: Preset) -> tuple[list[Any], list[str]]:
    """The values of the controls of FUSION, DELIVERY and LOOK, and the preset's options that the page has none for."""
    look = replace(preset.look, name=preset.look.name or FIRST_LOOK)
    tables: list[tuple[Table, list[Option]]] = [(preset.settings, FUSION), (preset.delivery, DELIVERY), (look, LOOK)]
    values = [option.to_widget(getattr(table, option.name)) for table, options in tables for option in options]
    changed = {name for table, _ in tables for name in table.changes()}
    return values, sorted(changed - {option.name for _, options in tables for option in options})


def _control(option: Option, with_advice: bool) -> Any:
    label, value = option.widget_name.replace("_", " ").capitalize(), option.to_widget(option.default)
    if option.widget_name == "look":
        return gr.Radio(list(LOOKS), value=FIRST_LOOK, label=label)
    common: dict[str, Any] = {"value": value, "label": label, "info": option.advice if with_advice else None}
    if option.choices:
        return gr.Dropdown(option.widget_choices, **common)
    if option.limits is None:
        return gr.Checkbox(**common) if option.kind is bool else gr.Textbox(**common)
    if option.default is None:
        return gr.Number(value, label=label, info=f"{option.advice} 0 turns this off.", precision=0)
    return gr.Slider(*option.limits, step=option.step, **common)
