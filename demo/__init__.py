"""The browser demo. It is installed as `freemef_demo`."""
