"""The workflows, installed as `freemef_workflows` so that the demo can offer one."""
