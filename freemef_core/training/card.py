"""The model card of a training run, in the form that the Hugging Face Hub reads."""

from collections.abc import Mapping

from huggingface_hub import ModelCardData

_KINDS = {
    "bundled": "It weighs the frames of a linear merge, and was trained on brackets rendered from HDR scenes.",
    "paper": "It maps frames straight to a finished picture, and was trained on brackets with target pictures.",
}


def model_card(record: Mapping[str, object]) -> str:
    data = ModelCardData(library_name="freemef", pipeline_tag="image-to-image", tags=["exposure-fusion", "hdr"])
    rows = "\n".join(f"| {name.replace('_', ' ')} | {value} |" for name, value in record.items())
    return f"""---
{data.to_yaml()}
---

# A FreeMEF model

It fuses any number of exposures of one scene, after the FreeMEF paper (ECCV 2026, arXiv:2606.27905).
{_KINDS[str(record["preset"])]}

```sh
freemef fuse --model FOLDER dark.jpg middle.jpg bright.jpg -o fused.jpg
```

`FOLDER` is this folder, or `hf://OWNER/REPO` on the Hub. For ComfyUI, put `model.safetensors` in `models/freemef`.

## Training

The PSNR is the mean over the last logged steps, on training crops.

| Setting | Value |
| --- | --- |
{rows}

Before sharing this model, add its training data and its licence here.
"""
