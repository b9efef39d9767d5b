// Draws page.js's state and answers. The three scripts are joined, and share one scope.

const nameOf = (file) => file.split(/[\\/]/).pop();
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

/** Replace an element's children only when what they are made from has changed, so that no click is lost. */
function fill(parent, source, children) {
  if (!parent || parent.source === JSON.stringify(source)) return;
  parent.source = JSON.stringify(source);
  parent.replaceChildren(...children().filter(Boolean));
}

function tile({ file, thumbnail }, fused) {
  const stops = fused?.stops[file], isReference = fused?.reference === file;
  const measured = stops === undefined ? "left out" : `${stops > 0 ? "+" : ""}${stops.toFixed(1)}`;
  const caption = !fused ? "…" : isReference ? "reference" : measured;
  const hidden = !state.files.includes(file); // a frame inside a RAW file cannot be removed alone
  const choose = () => change({ references: [...state.references.filter((each) => each !== file), file] });
  const remove = () => {
    const shown = answers.frames.tiles.find((each) => each.file !== file)?.file ?? "";
    change({ files: state.files.filter((each) => each !== file), shown });
  };
  return make("div", { className: "tile" },
    make("button", { onclick: choose, ariaPressed: isReference },
      make("img", { src: thumbnail, alt: "" }), make("b", {}, caption), make("span", {}, nameOf(file))),
    make("button", { className: "remove", onclick: remove, ariaLabel: `Remove ${nameOf(file)}`, hidden }, "×"));
}

function renderFrames(brackets, tiles, inView, fused) {
  const place = ({ file }) => fused?.stops[file] ?? Number.MAX_VALUE; // dark to bright, then those left out
  const lines = [...notices, ...(fused?.notices ?? [])];
  if (state.isSample && fused) lines.push("The sample is a rendered scene.");
  const option = ([first], i) =>
    new Option(`Bracket ${i + 1} of ${brackets.length}: ${nameOf(first)}`, first, false, inView.includes(first));
  const onchange = (event) => change({ shown: event.target.value });
  fill(find("#frames"), [brackets, inView, fused?.id, lines, state.files.length], () => [
    brackets.length > 1 && make("select", { ariaLabel: "Bracket", onchange }, ...brackets.map(option)),
    ...[...tiles].sort((a, b) => place(a) - place(b)).map((each) => tile(each, fused)),
    ...lines.map((line) => make("p", {}, line)),
    state.files.length &&
      make("p", {}, "Click a frame to keep its moment. ", make("button", { onclick: startOver }, "Start over")),
  ]);
}

function renderTools(brackets, inView) {
  const chosen = toolChoice.value, last = state.strokes.findLast((stroke) => inView.includes(stroke.file));
  const tools = [["Compare", "move"], ["Pick white", "white"], ["Brush: area exposure", "exposure"]];
  tools.push(...inView.map((file) => [`Brush: take from ${nameOf(file)}`, file]));
  fill(toolChoice, tools, () => tools.map(([label, value]) => new Option(label, value, false, value === chosen)));
  brushSize.hidden = ["move", "white"].includes(toolChoice.value);
  viewer.use(brushSize.hidden ? toolChoice.value : "brush", +brushSize.value);
  const undo = () => change({ strokes: state.strokes.filter((each) => each !== last) });
  Object.assign(find("#tools .undo"), { hidden: !last, onclick: undo });
  find("#tools .zoom").ariaPressed = view?.zoom === 1;
  const label = brackets.length > 1 ? `Make all ${brackets.length} files` : "Make the full-size file";
  fill(find("#tools .export"), label, () => [label]);
}

function renderStatus() {
  const wants = Object.keys(DOING), busy = wants.find(isDue), done = progress[busy];
  const error = wants.map((want) => current(want)?.error).find(Boolean) ?? (isPaused && "Cancelled.");
  const [text, bar, stop, again] = find("#status").children;
  const isQuick = busy === "picture" && preview && done === undefined; // a change of look needs no word
  find("#status").hidden = !error && (!busy || isQuick);
  text.textContent = error || (done === null ? "Waiting for another job" : (DOING[busy] ?? ""));
  bar.hidden = stop.hidden = !!error;
  again.hidden = !error;
  if (done) bar.value = done;
  else bar.removeAttribute("value");
  find("#desk").ariaBusy = !!busy;
}

function renderDownloads({ files = [], notices: lines = [] }) {
  const address = (file) => `${window.gradio_config.root}/gradio_api/file=${encodeURIComponent(file)}`;
  fill(find("#downloads"), [files, lines], () => [
    ...files.map((file) => make("a", { href: address(file), download: nameOf(file) }, nameOf(file))),
    ...lines.map((line) => make("p", {}, line)),
  ]);
}

function render() {
  const { brackets = [], tiles: ofFiles = [] } = answers.frames ?? {};
  const fused = showsTheseFiles() && ofFiles.some(({ file }) => file === fusion.source) ? fusion : null;
  const tiles = [...ofFiles, ...(fused?.inner ?? [])], inView = tiles.map(({ file }) => file);
  const isSettled = !!current("picture")?.after;
  // While the view moves, the last detail is still right where it lies.
  const isSharp = view && JSON.stringify(answers.detail?.state) === JSON.stringify(state);
  renderFrames(brackets, tiles, inView, fused);
  renderTools(brackets, inView);
  renderStatus();
  renderDownloads(current("file") ?? {});
  viewer.show(fusion, preview?.after, isSharp ? answers.detail : null, isSettled);
  const hasDraft = !!draft && isDue("picture") && !showsTheseFiles();
  Object.assign(find("#result .draft"), { hidden: !hasDraft }, hasDraft && { src: draft });
  if (preview) find("#histogram").src = preview.histogram;
  find("#desk").dataset.files = !state.files.length ? "none" : state.isSample ? "sample" : "own";
  find("#desk").dataset.picture = !preview ? "none" : isSettled ? "current" : "old";
}
