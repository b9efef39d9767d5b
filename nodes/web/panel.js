// What the nodes' scripts share: a panel of plain HTML at the foot of a node, which both of the editor's renderers show.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

/** An element. Strings among its children stay text, whatever a file is called. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const notice = (text) => element("p", { className: "freemef-notice" }, text);

export const signed = (stops) => `${stops < 0 ? "" : "+"}${stops.toFixed(1)}`;

export const widgetOf = (node, name) => node.widgets.find((widget) => widget.name === name);

export const isLinked = (node, name) => node.inputs.some((input) => input.name === name && input.link != null);

/** Call `listener` after the widget's own callback. */
export function watch(widget, listener) {
  const callback = widget.callback;
  widget.callback = function (...values) {
    callback?.apply(this, values);
    listener();
  };
}

/** Set widgets as a user would, so that the change is saved and can be undone. */
export function change(node, values) {
  for (const [name, value] of Object.entries(values)) widgetOf(node, name).value = value;
  node.setDirtyCanvas(true, true);
  app.extensionManager.workflow.activeWorkflow?.changeTracker?.captureCanvasState();
}

/** Ask one of the routes in live.py. A failure comes back as `{ error }`. */
export async function ask(route, question) {
  try {
    return await (await api.fetchApi(`/freemef/${route}`, { method: "POST", body: JSON.stringify(question) })).json();
  } catch {
    return { error: "ComfyUI does not answer." };
  }
}

/** Make `work` run one at a time. Calls that come meanwhile make it run once more. */
export function coalesced(work) {
  let queue = Promise.resolve();
  let isWaiting = false;
  return () => {
    if (isWaiting) return;
    isWaiting = true;
    queue = queue.then(() => ((isWaiting = false), work())).catch(console.error);
  };
}

export class Panel {
  /** The panel takes no room until it has something to show. */
  constructor(node) {
    this.node = node;
    this.alert = element("div", { className: "freemef-error", role: "alert" });
    this.body = element("div", { className: "freemef-body" });
    this.root = element("div", { className: "freemef" }, this.alert, this.body);
    this.room = { min: 0, grows: false };
    const height = () => this.room.min + (this.alert.textContent ? 90 : 0);
    this.widget = node.addDOMWidget("freemef", "freemef", this.root, {
      serialize: false,
      hideInPanel: true,
      hideOnZoom: false,
      getMinHeight: height,
      getMaxHeight: () => (this.room.grows ? undefined : height()),
    });
    this.widget.serialize = false;
  }

  /** Show these elements in at least `min` pixels of height. A panel that `grows` shares the node's spare room. */
  show(children, min, grows = false) {
    this.body.replaceChildren(...children.filter(Boolean));
    this.root.style.setProperty("--room", `${min}px`);
    this.room = { min, grows };
    this.#fit();
  }

  /** Show an error, or with no text remove it. */
  say(text = "") {
    if (text === this.alert.textContent) return;
    this.alert.textContent = text;
    this.#fit();
  }

  #fit() {
    this.node.setSize([this.node.size[0], Math.max(this.node.size[1], this.node.computeSize()[1])]);
    this.node.setDirtyCanvas(true, true);
  }
}
