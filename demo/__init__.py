"""The browser demo. It is installed as `freemef_demo`."""

import os

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # read when gradio is imported
