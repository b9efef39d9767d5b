// Gives Load Exposure Stack an upload button and a drop target. The editor's own take only PNG, JPEG and WebP.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) {
    throw new Error(`${file.name} was not uploaded (${response.statusText}). Copy it into ComfyUI's input folder.`);
  }
  return (await response.json()).name;
}

async function useFiles(node, files) {
  try {
    const names = await Promise.all([...files].map(upload));
    node.widgets.find((widget) => widget.name === "files").value = names.join("\n");
    node.setDirtyCanvas(true);
  } catch (error) {
    app.extensionManager.toast.add({ severity: "error", summary: "FreeMEF", detail: error.message });
  }
}

app.registerExtension({
  name: "FreeMEF.upload",
  nodeCreated(node) {
    if (node.comfyClass !== "FreeMEF_LoadExposureStack") return;
    const accept = node.constructor.nodeData.input.required.files[1].freemef_accept;
    const dialog = Object.assign(document.createElement("input"), { type: "file", multiple: true, accept });
    dialog.onchange = () => dialog.files.length && useFiles(node, dialog.files).then(() => (dialog.value = ""));
    node.addWidget("button", "upload exposures", null, () => dialog.click(), { serialize: false }).serialize = false;

    node.onDragOver = (event) => event.dataTransfer?.types.includes("Files");
    node.onDragDrop = (event) => {
      const files = [...(event.dataTransfer?.files ?? [])];
      const isPicture = (file) => accept.split(",").some((suffix) => file.name.toLowerCase().endsWith(suffix));
      const pictures = files.filter(isPicture);
      if (pictures.length) useFiles(node, pictures);
      return pictures.length > 0;
    };
  },
});
