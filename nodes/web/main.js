// Gives each node a panel, for its errors and for what its last run sent with `messages.panel`.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { bracket, refine } from "./bracket.js";
import { look } from "./look.js";
import { change, element, notice, Panel, signed, watch, widgetOf } from "./panel.js";

const LINES = 55; // the pixels that a short paragraph takes
const CHIP = 27; // and that a row of the legend takes, which holds about two frames
const panels = new WeakMap();

function link(file) {
  const href = api.apiURL(`/view?${new URLSearchParams(file)}`);
  return element("a", { href, target: "_blank" }, file.filename);
}

/** The frame map's legend, in which a click chooses the frame that a mask takes its area from. */
function legend(node, panel) {
  const chosen = widgetOf(node, "mask_frame");
  let run = { legend: [], notices: [] };
  function draw() {
    const chips = run.legend.map(({ name, colour, stops }) => {
      const ariaPressed = String(name === (chosen.value || run.reference));
      const onclick = () => (change(node, { mask_frame: name === run.reference ? "" : name }), draw());
      const properties = { className: "freemef-chip", style: `color: rgb(${colour})`, ariaPressed, onclick };
      return element("button", properties, `${name} (${name === run.reference ? "reference" : signed(stops)})`);
    });
    const advice = element("p", {}, "Paint with Open in MaskEditor, and click the frame to take that area from.");
    const parts = [...run.notices.map(notice), ...(chips.length ? [element("div", {}, ...chips), advice] : [])];
    panel.show(parts, LINES * run.notices.length + (chips.length && LINES + CHIP * Math.ceil(chips.length / 2)));
  }
  watch(chosen, draw);
  return (latest) => ((run = latest), draw());
}

/** The sockets are named from image0 in saved workflows, but people and the node's messages count from 1. */
function numbered(node) {
  function label(counts = {}) {
    let last = 0;
    for (const input of node.inputs.filter(({ name }) => name.startsWith("images."))) {
      const first = last + 1;
      last += counts[input.name] ?? 1;
      input.label = first === last ? `image ${first}` : `images ${first} to ${last}`;
    }
    node.graph?.trigger("node:slot-label:changed", { nodeId: node.id, slotType: LiteGraph.INPUT });
    node.setDirtyCanvas(true, true);
  }
  const onConnectionsChange = node.onConnectionsChange;
  node.onConnectionsChange = function (...details) {
    onConnectionsChange?.apply(this, details);
    requestAnimationFrame(() => requestAnimationFrame(() => label())); // the editor moves sockets a frame later
  };
  label();
  return (run) => label(run.counts);
}

function saved(node, panel) {
  const prefix = widgetOf(node, "filename_prefix");
  prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
  return (run) => panel.show(run ? [element("p", {}, "Saved: ", ...run.saved.map(link))] : [], run ? LINES : 0);
}

function shoot(node, panel) {
  return (run) => {
    const rows = run.brackets.map(({ line, saved, frames }) =>
      element("p", {}, `${line} `, ...saved.map(link), frames.length && "from ", ...frames.map(link)),
    );
    const unused = run.unused.map((line) => element("p", {}, line));
    panel.show([element("b", {}, `Results are in output/${run.place}`), ...rows, ...unused], 150);
  };
}

// Each sets up a node, and gives the function that shows a run's contents.
const SET_UP = {
  FreeMEF_LoadExposureStack: bracket,
  FreeMEF_StackFromImages: numbered,
  FreeMEF_AlignRSSM: (_, panel) => (run) => {
    refine(run);
    panel.show(run.notices.map(notice), LINES * run.notices.length);
  },
  FreeMEF_GuidedRestore: legend,
  FreeMEF_ToneMap: look,
  FreeMEF_SavePicture: saved,
  FreeMEF_FuseFolder: shoot,
};

/** A node inside a subgraph has an id such as "4:2". */
function nodeWith(id) {
  const inside = (node, part) => node?.subgraph?.getNodeById(part);
  return String(id).split(":").reduce(inside, { subgraph: app.rootGraph });
}

app.registerExtension({
  name: "FreeMEF",
  setup() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("panel.css", import.meta.url) }));
    api.addEventListener("execution_error", ({ detail }) => {
      const node = nodeWith(detail.node_id);
      if (node?.comfyClass === detail.node_type) panels.get(node)?.say(detail.exception_message.trim());
    });
  },
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("FreeMEF_")) return;
    const panel = new Panel(node);
    const show = SET_UP[node.comfyClass]?.(node, panel);
    panels.set(node, panel);
    node.onExecutionStart = () => panel.say();
    node.onExecuted = (output) => show?.(output?.freemef && JSON.parse(output.freemef[0]));
  },
  /** The editor makes its nodes anew on a change of tab and on Undo, and then hands back their outputs. */
  onNodeOutputsUpdated(outputs) {
    for (const [id, output] of Object.entries(outputs)) {
      if (output?.freemef && panels.has(nodeWith(id))) nodeWith(id).onExecuted(output);
    }
  },
});
