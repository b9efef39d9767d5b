"""What travels between our nodes."""

from comfy_api.latest import io

CATEGORY = "image/FreeMEF"

Stack = io.Custom("FREEMEF_STACK")
Fused = io.Custom("FREEMEF_FUSED")
Result = io.Custom("FREEMEF_RESULT")  # a list, as an IMAGE is a batch
