"""Drive a real ComfyUI, through its API and through its editor."""

import json
from contextlib import contextmanager
from pathlib import Path
from shutil import copytree, ignore_patterns

import httpx
from servers import ROOT, serving, wait_for

LOAD, ALIGN, RESTORE, TONE, SAVE = "12345"  # the ids of the nodes in the templates


class Host:
    def __init__(self, address, folder):
        self.address, self.folder = address, folder
        self.client = httpx.Client(base_url=address, trust_env=False, timeout=60)

    def submit(self, prompt):
        answer = self.client.post("/prompt", json={"prompt": prompt})
        assert answer.is_success, answer.text
        return answer.json()["prompt_id"]

    def outcome(self, number):
        return Run(self, wait_for(lambda: self.client.get(f"/history/{number}").json())[number])

    def run(self, prompt):
        return self.outcome(self.submit(prompt))

    def with_defaults(self, prompt):
        """The prompt, with the default of each optional widget of ours that it does not name."""
        for node in (node for node in prompt.values() if node["class_type"].startswith("FreeMEF_")):
            for name, (_, details) in self.inputs_of(node["class_type"]).get("optional", {}).items():
                if "default" in details:
                    node["inputs"].setdefault(name, details["default"])
        return prompt

    def inputs_of(self, kind):
        return self.client.get(f"/object_info/{kind}").json()[kind]["input"]

    def open_editor(self, browser):
        self.client.post("/api/settings", json={"Comfy.TutorialCompleted": True, "Comfy.Minimap.Visible": False})
        page = browser.new_page(viewport={"width": 1700, "height": 950})
        page.set_default_timeout(120_000)
        page.goto(self.address)
        page.wait_for_function("() => !!window.app?.extensionManager?.workflow?.activeWorkflow")
        return page

    def run_in(self, editor):
        with editor.expect_response("**/api/prompt") as answer:
            editor.evaluate("() => app.queuePrompt(0, 1)")
        assert answer.value.ok, answer.value.text()
        return self.outcome(answer.value.json()["prompt_id"])


class Run:
    def __init__(self, host, history):
        self.host, self.outputs, self.events = host, history["outputs"], dict(history["status"]["messages"])
        self.error = self.events.get("execution_error", {}).get("exception_message")

    def files(self, node, kind="images"):
        assert self.error is None, self.error
        return [Path(self.host.folder, f["type"], f["subfolder"], f["filename"]) for f in self.outputs[node][kind]]

    def panel(self, node):
        assert self.error is None, self.error
        return json.loads(self.outputs[node]["freemef"][0])


@contextmanager
def started(comfyui, folder):
    """A bare host, with a plain copy of the pack in its custom nodes."""
    unwanted = ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs", "tests")
    copytree(ROOT, folder / "custom_nodes" / "ComfyUI-FreeMEF", ignore=unwanted)
    options = "--cpu --listen 127.0.0.1 --disable-api-nodes --disable-auto-launch --database-url sqlite:///:memory:"
    with serving([Path(comfyui, "main.py"), *options.split(), "--base-directory", folder, "--port"], folder) as (
        address,
        _,
    ):
        yield Host(address, folder)


def basic(**changes):
    """The basic workflow's API twin, saving PNG, with any of its inputs changed."""
    prompt = workflow("Fuse a bracket", api=True)
    for name, value in {"format": "PNG", **changes}.items():
        next(node for node in prompt.values() if name in node["inputs"])["inputs"][name] = value
    return prompt


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def prompt_in(editor):
    return json.loads(editor.evaluate("async () => JSON.stringify((await app.graphToPrompt()).output)"))


def workflow(name, api=False):
    return json.loads((ROOT / "workflows" / ("api" if api else "") / f"{name}.json").read_text(encoding="utf-8"))
