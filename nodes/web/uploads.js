// Uploads of frames. The editor's own take only PNG, JPEG and WebP.
//
// A file's name in the input folder is settled before its upload starts, so its node can list it at once. Then no
// change of tab, reload or failure can leave that node with other frames, and a run has only to wait.
import { api } from "../../scripts/api.js";

const pending = new Map(); // a promise for each line that is on its way
export const events = new EventTarget(); // "change": an upload has ended, or there are new stops
export const failures = new Map(); // why, for each line that did not arrive

export const isPending = (line) => pending.has(line);

/** Start uploading. Gives the lines that will name the files. The same files always get the same folder. */
export function upload(files) {
  const identity = files.map((file) => [file.name, file.size, file.lastModified]).join();
  const hash = [...identity].reduce((sum, letter) => (Math.imul(sum, 31) + letter.codePointAt(0)) >>> 0, 0);
  const folder = `FreeMEF/${files[0].name.replace(/\.[^.]*$/, "").slice(0, 40)}-${hash.toString(36)}`;
  let previous = Promise.resolve();
  return files.map((file, i) => {
    const isRepeat = files.slice(0, i).some((other) => other.name.toLowerCase() === file.name.toLowerCase());
    const subfolder = isRepeat ? `${folder}/${i + 1}` : folder;
    const line = `${subfolder}/${file.name}`;
    failures.delete(line);
    previous = previous
      .then(() => send(file, subfolder))
      .catch((error) => failures.set(line, `${file.name} was not uploaded: ${error.message}`))
      .finally(() => {
        pending.delete(line);
        events.dispatchEvent(new Event("change"));
      });
    pending.set(line, previous);
    return line;
  });
}

async function send(file, subfolder) {
  const limit = api.getServerFeature("max_upload_size") ?? Infinity;
  if (file.size >= limit) {
    throw new Error(
      `ComfyUI takes files up to ${Math.round(limit / 2 ** 20)} MB. Copy the bracket into a new folder in ComfyUI's ` +
        "input folder, press R, and choose it as folder. Or start ComfyUI with a higher --max-upload-size.",
    );
  }
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", subfolder);
  body.append("overwrite", "true"); // or the host might choose another name than the one that the node lists
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${response.statusText}. Copy it into ComfyUI's input folder.`);
}

const queuePrompt = api.queuePrompt;
api.queuePrompt = async function (number, prompt, ...others) {
  const loaders = Object.values(prompt.output).filter((node) => node.class_type === "FreeMEF_LoadExposureStack");
  await Promise.all(loaders.flatMap((node) => String(node.inputs.files).split("\n")).map((line) => pending.get(line)));
  return queuePrompt.call(this, number, prompt, ...others);
};
