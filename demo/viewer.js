// The before-and-after viewer. It shows what it is given, and reports where the visitor looks, clicks and paints.
// Points and boxes are in shares of the picture's width and height. A box is left, top, right and bottom.

function makeViewer(root, { onLook, onClick, onStroke }) {
  const PAUSE = 120; // milliseconds without a move, after which the part in view is reported
  const MAX_ZOOM = 4, WHEEL_PIXELS = 300; // the wheel doubles the zoom in that distance
  const find = (selector) => root.querySelector(selector);
  const [pane, sheet, split, line] = [".window", ".sheet", ".split", "polyline"].map(find);
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const pointers = new Map(); // where each button or finger that is down was last seen
  // `zoom` is screen pixels to a pixel of the picture, or null to fit. `centre` is the point in the middle of the pane.
  let size = [1, 1], zoom = null, centre = [0.5, 0.5], tool = "move", radius = 0, stroke = null, pause;

  const paneSize = () => [root.clientWidth, root.clientHeight];
  const fit = () => Math.min(...paneSize().map((side, i) => side / size[i])) * devicePixelRatio;
  const sheetSize = () => size.map((side) => (side * (zoom ?? fit())) / devicePixelRatio);

  function pointOf({ x, y }) {
    const { left, top, width, height } = sheet.getBoundingClientRect();
    return [(x - left) / width, (y - top) / height].map((share) => +share.toFixed(5));
  }

  function layOut() {
    const [width, height] = sheetSize(), reach = paneSize().map((side, i) => Math.min(side / sheetSize()[i], 1) / 2);
    centre = centre.map((share, i) => clamp(share, reach[i], 1 - reach[i]));
    const onPixel = (length) => Math.round(length * devicePixelRatio) / devicePixelRatio;
    const [left, top] = paneSize().map((side, i) => onPixel(side / 2 - centre[i] * sheetSize()[i]));
    for (const [name, length] of Object.entries({ left, top, width, height })) sheet.style[name] = `${length}px`;
    find(".before").style.clipPath = `inset(0 ${left + width - (root.clientWidth * split.value) / 100}px 0 0)`;
    find(".label output").value = zoom ? ` · ${Math.round(100 * zoom)} %` : "";
    root.dataset.zoom = !zoom ? "fit" : zoom >= 2 ? "pixels" : "in";
    const box = [-1, 1].flatMap((sign) => centre.map((share, i) => share + sign * reach[i]));
    clearTimeout(pause);
    pause = setTimeout(() => onLook(zoom && { zoom, box }), PAUSE);
  }

  /** Zoom, and bring what was at one place of the screen to another. */
  function move(wanted, from, to = from) {
    const point = pointOf(from), { left, top, width, height } = root.getBoundingClientRect();
    zoom = wanted;
    centre = [to.x - left - width / 2, to.y - top - height / 2].map((offset, i) => point[i] - offset / sheetSize()[i]);
    layOut();
  }

  function scaled(factor) {
    const wanted = Math.min((zoom ?? fit()) * factor, Math.max(MAX_ZOOM, zoom ?? fit()));
    return factor === 1 ? zoom : wanted > fit() ? wanted : null;
  }

  function draw(event) {
    stroke.push(pointOf(event));
    const [width, height] = sheetSize();
    line.setAttribute("points", [stroke[0], ...stroke].map(([x, y]) => [x * width, y * height]).join(" "));
    line.setAttribute("stroke-width", 2 * radius * Math.max(width, height));
  }

  sheet.onpointerdown = (event) => {
    if (event.button > 1) return;
    sheet.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    stroke = tool === "brush" && event.button === 0 && pointers.size === 1 ? [] : null;
    if (stroke) draw(event);
    else line.removeAttribute("points");
  };
  sheet.onpointermove = (event) => {
    const last = pointers.get(event.pointerId), other = [...pointers.values()].find((each) => each !== last);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const gap = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
    const middle = ({ x, y }) => ({ x: (x + other.x) / 2, y: (y + other.y) / 2 });
    if (stroke) draw(event);
    else if (other) move(scaled(gap(event) / gap(last)), middle(last), middle(event));
    else move(zoom, last, event);
  };
  sheet.onpointerup = sheet.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    if (stroke) onStroke(stroke);
    stroke = null;
  };
  pane.onwheel = (event) => {
    event.preventDefault();
    move(scaled(2 ** (-event.deltaY / (event.ctrlKey ? WHEEL_PIXELS / 4 : WHEEL_PIXELS))), event); // a touchpad's pinch
  };
  sheet.onclick = (event) => tool === "white" && onClick(pointOf(event).map((share) => clamp(share, 0, 1)));
  sheet.ondblclick = (event) => tool === "move" && move(zoom ? null : 1, event);
  split.oninput = layOut;
  new ResizeObserver(layOut).observe(root);

  function setSource(image, source) {
    if (!source) image.removeAttribute("src");
    else if (image.getAttribute("src") !== source) image.src = source;
  }

  return {
    zoomTo(wanted) {
      zoom = wanted;
      layOut();
    },
    use(name, brushRadius) {
      tool = root.dataset.tool = name;
      radius = brushRadius;
    },
    show(fusion, after, detail, isSettled) {
      if (fusion && String(fusion.size) !== String(size)) {
        [size, zoom] = [fusion.size, null];
        layOut();
      }
      setSource(find(".map"), fusion?.map);
      for (const [side, source] of Object.entries({ before: fusion?.before, after })) {
        const [whole, part] = find(`.${side}`).children;
        const [left, top, width, height] = (detail?.place ?? []).map((share) => `${100 * share}%`);
        setSource(whole, source);
        setSource(part, detail?.[side]);
        Object.assign(part.style, { left, top, width, height });
      }
      if (isSettled && !stroke) line.removeAttribute("points");
    },
  };
}
