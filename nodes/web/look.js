// Tone Map's panel: the last run's merge with the sliders' present values, and the plain exposure to compare it with.
import { ask, coalesced, element, isLinked, watch } from "./panel.js";

const HEIGHT = 260;

export function look(node, panel) {
  const [before, after] = ["Before", "After"].map((alt) => element("img", { alt, draggable: false }));
  const split = element("input", { type: "range", value: 0, ariaLabel: "How much is shown as it was before" });
  split.oninput = () => (before.style.clipPath = `inset(0 ${100 - split.value}% 0 0)`);
  split.oninput();
  const parts = [
    element("div", { className: "freemef-compare" }, after, before),
    element("label", {}, "after", split, "before"),
  ];
  const widgets = node.widgets.filter((widget) => widget !== panel.widget);
  let key;

  const refresh = coalesced(async () => {
    if (!key) return;
    const own = widgets.filter((widget) => !isLinked(node, widget.name));
    const answer = await ask("look", { key, inputs: Object.fromEntries(own.map(({ name, value }) => [name, value])) });
    panel.say(answer.error);
    if (answer.error) return;
    after.src = answer.picture;
    if (!panel.body.contains(after)) panel.show(parts, HEIGHT, true);
  });
  for (const widget of widgets) watch(widget, refresh);

  return async (run) => {
    key = run.preview;
    refresh();
    before.src = (await ask("look", { key })).picture ?? "";
  };
}
