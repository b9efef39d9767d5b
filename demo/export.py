"""The files that a visitor takes away."""

from pathlib import Path
from zipfile import ZipFile

from freemef_core import FreeMEFError
from freemef_core.base.presets import Preset
from freemef_core.base.progress import Progress, part
from freemef_core.files.formats import LINEAR, depth_of
from freemef_core.pipeline import MERGED, Pipeline

from .choices import Choices
from .fusions import Fusion, Fusions
from .uploads import Bracket
from .workflow import write_bundle


def export(choices: Choices, fusions: Fusions, folder: Path, progress: Progress) -> tuple[list[Path], list[str]]:
    """Write into the folder. Returns the picture or a zip of pictures, what comes with it, and notices."""
    recipe, preset = choices.recipe(choices.shown), folder / "preset.json"
    preset.write_text(Preset(recipe.settings, choices.look, choices.delivery).to_json(), encoding="ascii")
    picture, bundle = folder / f"fused{choices.suffix}", folder / "comfyui-workflow.zip"
    notices = ["This format is linear, and takes no look."] * (depth_of(picture, choices.delivery) == LINEAR)
    if len(choices.brackets) > 1:
        archive = folder / "fused.zip"
        return [archive, preset], notices + _save_all(choices, fusions, archive, progress)

    fusion = _save(choices, choices.shown, fusions, picture, progress)
    write_bundle(bundle, choices, fusion.result.size)
    notices += ["The workflow comes without the frames, which hold the metadata."] * choices.delivery.strip_metadata
    return [picture, bundle, preset], notices


def _save(choices: Choices, bracket: Bracket, fusions: Fusions, target: Path, progress: Progress) -> Fusion:
    recipe = choices.recipe(bracket)
    start = 0 if fusions.kept(recipe) else MERGED
    fusion = fusions.made(recipe, part(progress, 0, start), keep=bracket == choices.shown)
    pipeline = Pipeline(look=choices.look_for(bracket, fusion.result.size), delivery=choices.delivery)
    pipeline.save(fusion.result, [target], part(progress, start, 1))
    return fusion


def _save_all(choices: Choices, fusions: Fusions, archive: Path, progress: Progress) -> list[str]:
    """Each picture is named after its number and its first frame. Returns why any bracket is missing."""
    notices, total = [], len(choices.brackets)
    with ZipFile(archive, "w") as pictures:
        for i, bracket in enumerate(choices.brackets):
            progress(i / total)  # outside the `try`, so that Cancel ends the whole loop
            target = archive.with_name(f"{i + 1:02}-{bracket[0].stem}{choices.suffix}")
            try:
                _save(choices, bracket, fusions, target, part(progress, i / total, (i + 1) / total))
            except FreeMEFError as error:
                notices.append(f"Bracket {i + 1} is not in the zip. {error}")
                continue
            pictures.write(target, target.name)
            target.unlink()
    if len(notices) == total:
        raise FreeMEFError(notices[0])
    return notices
