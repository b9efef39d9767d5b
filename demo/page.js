// The page's one state, and all that follows from it. Gradio provides `server` and `trigger`.
//
// Each answer from the server is kept with the request that it answers. It counts only while the state would make the
// same request, so nothing that is shown as finished, or offered, can disagree with the controls.

const EMPTY = {
  files: [], // paths on the server, of every bracket
  isSample: false,
  shown: "", // any file of the bracket that is in view
  references: [], // the files that were chosen as references; a bracket takes the last that is its own
  strokes: [], // each has a kind, a file, a radius and points, as in choices.py
};
const STORAGE_KEY = "freemef-state-1";
const KEEP_ALIVE = 5 * 60 * 1000; // milliseconds between telling the server that the files are still in use
const DOING = { frames: "Reading", picture: "Fusing", file: "Saving", detail: "Rendering detail" };
const GONE = "The server has deleted your files, since they were not in use. Add them again.";

const tab = crypto.getRandomValues(new Uint32Array(4)).join("-");
const find = (selector) => document.querySelector(selector);

let state = { ...EMPTY, controls: {} };
let names = null, fusionNames = []; // of all controls, in Gradio's order, and of those that fuse again
let unwritten = {}, isSent = false; // values that are on their way to the controls, which Gradio sets one by one
let view = null, wantsFile = false, isPaused = false, notices = [], adding = Promise.resolve();
let fusion = null, preview = null; // the last good picture
let draft = null; // what the server has to show of a fusion that is still being made
const answers = {}, progress = {}, following = new Set();

const ask = async (want, request) =>
  (await server.ask({ want, tab, ...request }).catch(() => null)) ?? { error: "The server does not answer." };

/** What the state asks of the server, as text, or null if it needs nothing of this kind. */
function requestFor(want) {
  if (!state.files.length || (want === "detail" && !view)) return null;
  const ignored = { frames: { references: [], strokes: [], controls: {} }, file: { shown: "" } }[want];
  return JSON.stringify({ state: { ...state, ...ignored }, view: want === "detail" ? view : null });
}

const current = (want) => (answers[want]?.request === requestFor(want) ? answers[want] : null);
const showsTheseFiles = () => !!preview && String(preview.state.files) === String(state.files);

function isDue(want) {
  const isWanted = { frames: true, picture: !isPaused, file: wantsFile, detail: !!current("picture")?.after }[want];
  return isWanted && !!requestFor(want) && !current(want);
}

async function follow(want) {
  if (following.has(want)) return;
  following.add(want);
  while (isDue(want)) {
    const [request, asked, held] = [requestFor(want), state, fusion];
    const answer = await ask(want, { ...JSON.parse(request), fusion: held?.id });
    progress[want] = answer.done;
    if (want === "picture") draft = answer.done > 0 && request === requestFor(want) ? answer.draft : null;
    if (!("done" in answer) && state.files.length) {
      answers[want] = { ...answer, request, state: asked };
      if (want === "picture" && !answer.error) [fusion, preview] = [answer.fusion ?? held, answers.picture];
      if (want === "file" && current(want)) wantsFile = false;
    }
    refresh();
    if ("done" in answer && !isDue(want)) await ask("cancel", { job: want });
  }
  delete progress[want];
  following.delete(want);
}

function refresh() {
  Object.keys(DOING).forEach(follow);
  render();
}

function change(changes) {
  const changed = { ...state, ...changes };
  if (JSON.stringify(changed) !== JSON.stringify(state)) isPaused = false;
  state = changed;
  if (!state.files.length) fusion = preview = answers.picture = answers.frames = null;
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  refresh();
}

function write(values) {
  [unwritten, isSent] = [{ ...unwritten, ...values }, false];
  change({ controls: { ...state.controls, ...values } });
  trigger("apply");
}

/** Drop the files, and what was typed or picked for them alone. The look stays. */
function startOver() {
  notices = [];
  change(EMPTY);
  write({ stops: "", ...(state.controls.white_balance?.includes(",") && { white_balance: "" }) });
}

function retry() {
  Object.keys(answers).forEach((want) => answers[want]?.error && delete answers[want]);
  isPaused = false;
  refresh();
}

function add(request) {
  adding = adding.then(async () => {
    const replaces = state.isSample, files = replaces || request.sample ? [] : state.files;
    const answer = await ask("add", { files, ...request });
    const added = answer.files?.find((file) => !files.includes(file));
    if (added && replaces) startOver();
    notices = answer.notices ?? [answer.error];
    if (added) change({ files: answer.files, shown: added, isSample: !!request.sample });
    retry(); // the files that were missing may be back
  });
}

/** Stop the work. The choices that began a new fusion are taken back, unless that would lose files. */
function cancel() {
  wantsFile = false;
  if (isDue("detail")) viewer.zoomTo(null);
  isPaused = isDue("picture");
  if (isPaused && showsTheseFiles()) {
    const earlier = Object.fromEntries(fusionNames.map((name) => [name, preview.state.controls[name]]));
    change({ ...preview.state, controls: { ...state.controls, ...earlier } });
    write(earlier);
  }
  render();
}

async function keepAlive() {
  const [{ files }, offered] = [state, answers.file?.files ?? []];
  const kept = (await ask("keep", { files: [...files, ...offered] })).files;
  if (kept && offered.some((file) => !kept.includes(file))) delete answers.file;
  if (kept && files === state.files && files.some((file) => !kept.includes(file))) {
    notices = [GONE];
    change({ files: [] }); // the references and strokes stay, for when the same files return
  }
  render();
}

const viewer = makeViewer(find("#result"), {
  onLook(inView) {
    view = inView;
    refresh();
  },
  onClick(point) {
    toolChoice.value = "move";
    write({ white_balance: point.map((share) => share.toFixed(3)).join(",") });
  },
  onStroke(points) {
    const [kind, file] = toolChoice.value === "exposure" ? ["exposure", fusion.reference] : ["frame", toolChoice.value];
    change({ strokes: [...state.strokes, { kind, file, radius: +brushSize.value, points }] });
  },
});
const [toolChoice, brushSize] = [find("#tools select"), find("#tools .radius")];

const fileInput = () => find("#uploads input[type=file]");
toolChoice.onchange = brushSize.oninput = render;
find("#status .cancel").onclick = cancel;
find("#status .retry").onclick = () => {
  wantsFile ||= !!current("file")?.error;
  retry();
};
find("#tools .zoom").onclick = () => viewer.zoomTo(view?.zoom === 1 ? null : 1);
find("#tools .show-map").onclick = ({ target }) => (target.ariaPressed = find("#result").classList.toggle("mapped"));
find("#tools .export").onclick = () => {
  [wantsFile, isPaused, answers.file] = [true, false, null];
  refresh();
};
find("#result .invitation").onclick = () => fileInput()?.click();
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (event.defaultPrevented || !event.dataTransfer.files.length) return; // Gradio's own drop area takes its files
  event.preventDefault();
  if (!fileInput()) return alert("An upload is still running. Drop these files again when it has ended.");
  fileInput().files = event.dataTransfer.files;
  fileInput().dispatchEvent(new Event("change", { bubbles: true }));
};

// What app.py calls.
window.freemef = {
  write,
  add: (uploaded) => add({ added: uploaded.map((file) => file.path) }),
  sample(frames, values) {
    add({ sample: frames });
    write(values);
  },
  /** Take up the state from before a reload, and give the controls' values. */
  start(allNames, values) {
    const saved = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    [names, fusionNames] = allNames;
    const controls = Object.fromEntries(names.map((name, i) => [name, saved?.controls[name] ?? values[i]]));
    unwritten = controls;
    change({ ...saved, controls });
    keepAlive();
    setInterval(keepAlive, KEEP_ALIVE);
    return this.written();
  },
  written() {
    isSent = true;
    return names.map((name) => state.controls[name]);
  },
  arrived(values) {
    if (isSent) unwritten = {};
    this.read(values);
  },
  read(values) {
    if (!names) return;
    change({ controls: { ...Object.fromEntries(names.map((name, i) => [name, values[i]])), ...unwritten } });
  },
};
