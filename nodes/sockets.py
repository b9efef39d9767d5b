"""What travels between our nodes, and where they are listed."""

from comfy_api.latest import io

CATEGORY = "image/FreeMEF"

Stack = io.Custom("FREEMEF_STACK")
Fused = io.Custom("FREEMEF_FUSED")
Result = io.Custom("FREEMEF_RESULT")
