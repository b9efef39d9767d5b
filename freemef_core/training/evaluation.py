"""PSNR, SSIM and LPIPS of results against their targets."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from ..base.errors import FreeMEFError
from ..files.decode import decode
from ..files.header import explained, read_header
from ..files.listing import pictures_in
from ..files.orientation import upright
from ..image.frame import unit_values

MU = 5000
IDENTICAL = 100.0  # dB, in place of infinity, which has no mean and no JSON

Metric = Callable[[np.ndarray, np.ndarray], float]


def evaluate(results: Path, targets: Path, lpips: bool = False) -> dict[str, dict[str, float]]:
    """Scores by stem. Linear files are scored after the mu-law, with 1 at the target's peak if that is above 1."""
    metrics: dict[str, Metric] = {"psnr": _psnr, "ssim": _ssim, **({"lpips": _lpips()} if lpips else {})}
    found, wanted = _by_stem(results), _by_stem(targets)
    if not wanted:
        raise FreeMEFError(f"{targets} holds no pictures. Give the folder of targets.")
    if unpaired := sorted(found.keys() ^ wanted.keys()):
        lacking = targets if unpaired[0] in found else results
        raise FreeMEFError(
            f"{lacking} has no picture named {unpaired[0]}. Each result needs one target, and the reverse."
        )
    scores = {}
    for stem, paths in wanted.items():
        target = _values(paths[0])
        # A batch may have written several formats: take the one that is linear if the target is.
        result = next(
            (r for r in map(_values, found[stem]) if (r.dtype.kind == "f") == (target.dtype.kind == "f")), None
        )
        if result is None or result.shape != target.shape or len(paths) > 1 or min(target.shape[:2]) < 7:
            raise FreeMEFError(
                f"{stem} needs one target, and a result of its size (7 pixels or more), both linear or neither."
            )
        if target.dtype.kind == "f":
            peak = max(float(np.nan_to_num(target, posinf=0).max()), 1)
            pair = [np.log1p(MU * (np.nan_to_num(x) / peak).clip(0, 1)) / np.log1p(MU) for x in (result, target)]
        else:
            pair = [unit_values(result), unit_values(target)]
        scores[stem] = {name: metric(*pair) for name, metric in metrics.items()}
    return scores


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in sorted(pictures_in(folder), key=lambda path: path.suffix.lower() in (".jpg", ".jpeg")):
        found.setdefault(path.stem, []).append(path)
    return dict(sorted(found.items()))


def _values(path: Path) -> np.ndarray:
    """RGB as stored, with no colour management."""
    header = read_header(path)
    if header.kind == "RAW":
        raise FreeMEFError(f"{path.name} is RAW, which cannot be scored. Use EXR.")
    with explained(path):
        colours = decode(header).colours
    colours = np.broadcast_to(colours[..., :3], (*colours.shape[:2], 3))
    return upright(np.ascontiguousarray(colours, np.float32 if colours.dtype.kind == "f" else None), header.orientation)


def _psnr(result: np.ndarray, target: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        return min(float(peak_signal_noise_ratio(target, result, data_range=1)), IDENTICAL)


def _ssim(result: np.ndarray, target: np.ndarray) -> float:
    return float(structural_similarity(target, result, data_range=1, channel_axis=2))


def _lpips() -> Metric:
    try:
        import lpips
        import torch

        network = lpips.LPIPS(net="alex", verbose=False)
    except ImportError:
        raise FreeMEFError("LPIPS needs an extra package. Run: pip install lpips") from None
    except OSError as error:
        raise FreeMEFError(f"AlexNet, which LPIPS needs, cannot be fetched ({error}). Check your connection.") from None

    @torch.no_grad()
    def distance(*pair: np.ndarray) -> float:
        return float(network(*(torch.from_numpy(x).float().permute(2, 0, 1)[None] for x in pair), normalize=True))

    return distance
