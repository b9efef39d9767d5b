// Load Exposure Stack's panel: the frames that a run would fuse, as thumbnails.
import { app } from "../../scripts/app.js";
import { ask, change, coalesced, element, isLinked, notice, signed, watch, widgetOf } from "./panel.js";
import { events, failures, isPending, upload } from "./uploads.js";

const SAMPLE = "(sample bracket)"; // these two are also in folders.py
const LISTED = "(the files above)";
const HEIGHT = 230;
const refined = new Map(); // the stops that Align + RSSM found, by the key of the stack that it was given

export function refine({ key, stops }) {
  refined.set(key, stops);
  events.dispatchEvent(new Event("change"));
}

export function bracket(node, panel) {
  const [files, folder, reference] = ["files", "folder", "reference"].map((name) => widgetOf(node, name));
  const accept = node.constructor.nodeData.input.required.files[1].freemef_accept;
  const lines = () => files.value.split("\n").map((line) => line.trim()).filter(Boolean);
  let frames = [];
  let lastRun;

  const refresh = coalesced(async () => {
    folder.label = lines().length && folder.value !== LISTED ? "folder (not used)" : "folder";
    const waiting = lines().filter(isPending).length;
    if (waiting) {
      const [value, max] = [lines().length - waiting, lines().length];
      const status = element("p", { role: "status" }, `Uploading ${value + 1} of ${max}. A run will wait.`);
      return panel.show([status, element("progress", { value, max })], HEIGHT, true);
    }
    const isKnown = !isLinked(node, "files") && !isLinked(node, "folder");
    const question = isKnown ? { files: files.value, folder: folder.value } : lastRun?.inputs;
    const answer = question ? await ask("bracket", { files: question.files, folder: question.folder }) : {};
    frames = (answer.frames ?? []).sort((a, b) => a.brightness - b.brightness);
    const faults = new Set([answer.error, ...frames.map((frame) => failures.get(frame.line) ?? frame.error)]);
    const isCurrent = ([name, value]) => isLinked(node, name) || widgetOf(node, name)?.value === value;
    const run = lastRun && Object.entries(lastRun.inputs).every(isCurrent) ? lastRun : undefined;
    // A RAW file may hold further frames, which only a run finds.
    const isInner = ({ line, name }) => frames.some((file) => file.line === line && file.name !== name);
    const tiles = [...frames, ...(lastRun?.frames.filter(isInner) ?? [])].map((frame, _, all) => tile(frame, all, run));
    const add = element("button", { className: "freemef-add", title: "Add frames", onclick: () => choose(true) }, "+");
    const notes = [...faults, ...(run?.notices ?? [])].filter(Boolean);
    const source = !run ? "from EXIF" : refined.has(run.key) ? "as merged" : "before alignment";
    panel.show(
      [
        ...notes.map(notice),
        element("div", { className: "freemef-frames" }, ...tiles, add),
        frames.length && element("p", {}, `Stops ${source}. Click a frame to make it the reference.`),
      ],
      HEIGHT,
      true,
    );
  });

  /** Before a run the stops are those of EXIF, from the chosen frame or the middle one. */
  function tile(frame, all, run) {
    const named = all.find((each) => [each.name, each.line].includes(reference.value.trim()));
    const place = run?.frames.findIndex(({ line, name }) => line === frame.line && name === frame.name);
    const isReference = run ? run.reference === place : named === frame;
    const origin = (named ?? frames[frames.length >> 1]).exposure;
    const stops = run ? (refined.get(run.key) ?? run.stops)[place] : (frame.exposure ?? NaN) - (origin ?? NaN);
    const known = Number.isFinite(stops) && `${signed(stops)} stops`;
    const isUnique = all.filter((each) => each.name === frame.name).length === 1;
    const pick = () => set({ reference: named === frame ? "auto" : isUnique ? frame.name : frame.line });
    const remove = () => list(frames.filter((each) => each.line !== frame.line).map((each) => each.line));
    return element(
      "div",
      {},
      element(
        "button",
        { className: "freemef-frame", title: frame.name, ariaPressed: String(isReference), onclick: pick },
        frame.picture && element("img", { src: frame.picture, alt: "", draggable: false }),
        element("b", {}, isReference ? "reference" : known || (run ? "left out" : "")),
        element("span", {}, frame.name),
      ),
      element("button", { className: "freemef-remove", title: `Remove ${frame.name}`, onclick: remove }, "×"),
    );
  }

  function set(values) {
    panel.say();
    change(node, values);
    refresh();
  }

  /** Make these lines the bracket. A reference that names none of them goes back to auto. */
  function list(names) {
    if (!frames.some((frame) => names.includes(frame.line))) forgetPainting(node);
    const inFile = reference.value.replace(/ #\d+$/, "");
    const isKept = ["middle", ...names, ...names.map((line) => line.split("/").pop())].includes(inFile);
    set({ files: [...new Set(names)].join("\n"), folder: LISTED, reference: isKept ? reference.value : "auto" });
  }

  function choose(isAdding) {
    const shown = folder.value === SAMPLE ? [] : frames.map((frame) => frame.line);
    const kept = !isAdding ? [] : lines().length ? lines() : shown;
    const dialog = element("input", { type: "file", multiple: true, accept });
    dialog.onchange = () => dialog.files.length && list([...kept, ...upload([...dialog.files])]);
    dialog.click();
  }

  node.addWidget("button", "upload exposures", null, () => choose(false), { serialize: false }).serialize = false;
  node.onDragOver = (event) => event.dataTransfer?.types.includes("Files");
  node.onDragDrop = async (event) => {
    const isPicture = (file) => accept.split(",").some((suffix) => file.name.toLowerCase().endsWith(suffix));
    const pictures = [...(event.dataTransfer?.files ?? [])].filter(isPicture);
    if (pictures.length === 1 && (await holdsWorkflow(pictures[0]))) await app.handleFile(pictures[0]);
    else if (pictures.length) list(upload(pictures));
    return pictures.length > 0;
  };
  // These lie over the canvas, which is where the editor looks for the node under a drop.
  for (const cover of [files.element, panel.root]) {
    cover?.addEventListener("dragover", (event) => node.onDragOver(event) && event.preventDefault());
    cover?.addEventListener("drop", () => (app.dragOverNode = node));
  }

  watch(files, () => {
    if (lines().length) folder.value = LISTED;
    refresh();
  });
  watch(folder, () => {
    if (folder.value === LISTED) return refresh();
    forgetPainting(node);
    set({ files: "", reference: reference.value === "middle" ? "middle" : "auto" });
  });
  for (const name of ["reference", "stops", "keep_all"]) watch(widgetOf(node, name), refresh);
  const onRemoved = node.onRemoved;
  events.addEventListener("change", refresh);
  node.onRemoved = () => (events.removeEventListener("change", refresh), onRemoved?.call(node));
  node.hideOutputImages = true; // the strip that the node also gives is for programs that have no panel
  node.onDrawBackground = () => {};
  refresh();
  return (run) => ((lastRun = run), refresh());
}

/** A mask that was painted on one bracket would silently spoil the next. */
function forgetPainting(loader) {
  const nodes = (loader.getOutputNodes(0) ?? []).flatMap((align) => align.getOutputNodes(0) ?? []);
  for (const node of nodes.filter((node) => node.comfyClass === "FreeMEF_GuidedRestore")) {
    if (widgetOf(node, "image").value) widgetOf(node, "image").value = widgetOf(node, "mask_frame").value = "";
  }
}

async function holdsWorkflow(file) {
  return file.type === "image/png" && !!(await window.comfyAPI.pnginfo.getPngMetadata(file))?.workflow;
}
