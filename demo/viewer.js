// The before-and-after viewer. It shows what it is given, and reports where the visitor looks, clicks and paints.
// Points are shares of the picture's width and height, and a box is left, top, width and height in its pixels.

function makeViewer(root, { onLook, onClick, onStroke }) {
  const PAUSE = 120; // milliseconds without scrolling, after which the part in view is reported
  const find = (selector) => root.querySelector(selector);
  const [pane, sheet, split, line] = [".window", ".sheet", ".split", "polyline"].map(find);
  let size = [1, 1], isZoomed = false, tool = "move", radius = 0, drag = null, pause;

  function pointOf(event) {
    const { left, top, width, height } = sheet.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) => +share.toFixed(4));
  }

  function layOut() {
    // At 100 %, one pixel of the picture is one pixel of the screen.
    const scale = isZoomed ? 1 / devicePixelRatio : Math.min(root.clientWidth / size[0], root.clientHeight / size[1]);
    Object.assign(sheet.style, { width: `${size[0] * scale}px`, height: `${size[1] * scale}px` });
    divide();
    clearTimeout(pause);
    pause = setTimeout(() => onLook(isZoomed ? boxInView() : null), PAUSE);
  }

  function divide() {
    const edge = root.getBoundingClientRect().left + (root.clientWidth * split.value) / 100;
    find(".before").style.clipPath = `inset(0 ${Math.max(sheet.getBoundingClientRect().right - edge, 0)}px 0 0)`;
  }

  function boxInView() {
    const box = [pane.scrollLeft, pane.scrollTop, pane.clientWidth + 2, pane.clientHeight + 2];
    return box.map((length) => Math.floor(length * devicePixelRatio));
  }

  function zoom(wanted, [x, y] = [0.5, 0.5]) {
    isZoomed = root.dataset.zoomed = wanted;
    layOut();
    pane.scrollTo(x * sheet.offsetWidth - pane.clientWidth / 2, y * sheet.offsetHeight - pane.clientHeight / 2);
  }

  function draw(event) {
    drag.push(pointOf(event));
    const points = [drag[0], ...drag].map(([x, y]) => [x * sheet.offsetWidth, y * sheet.offsetHeight]);
    line.setAttribute("points", points.join(" "));
    line.setAttribute("stroke-width", 2 * radius * Math.max(sheet.offsetWidth, sheet.offsetHeight));
  }

  sheet.onpointerdown = (event) => {
    if (event.button !== 0 || tool === "white") return;
    sheet.setPointerCapture(event.pointerId);
    drag = [];
    if (tool === "brush") draw(event);
  };
  sheet.onpointermove = (event) => {
    if (drag && tool === "brush") draw(event);
    else if (drag && event.pointerType === "mouse") pane.scrollBy(-event.movementX, -event.movementY);
  };
  sheet.onpointerup = sheet.onpointercancel = () => {
    if (drag?.length) onStroke(drag);
    drag = null;
  };
  sheet.onclick = (event) => tool === "white" && onClick(pointOf(event).map((v) => Math.min(Math.max(v, 0), 1)));
  sheet.ondblclick = (event) => tool === "move" && zoom(!isZoomed, pointOf(event));
  pane.onscroll = layOut;
  split.oninput = divide;
  new ResizeObserver(layOut).observe(root);

  function setSource(image, source) {
    if (!source) image.removeAttribute("src");
    else if (image.getAttribute("src") !== source) image.src = source;
  }

  return {
    toggleZoom: () => zoom(!isZoomed),
    use(name, brushRadius) {
      tool = root.dataset.tool = name;
      radius = brushRadius;
    },
    show(fusion, after, detail, isSettled) {
      if (fusion && String(fusion.size) !== String(size)) {
        size = fusion.size;
        layOut();
      }
      setSource(find(".map"), fusion?.map);
      for (const [side, source] of Object.entries({ before: fusion?.before, after })) {
        const [whole, part] = find(`.${side}`).children;
        const [left, top, width, height] = (detail?.box ?? []).map((v, i) => `${(100 * v) / size[i % 2]}%`);
        setSource(whole, source);
        setSource(part, detail?.[side]);
        Object.assign(part.style, { left, top, width, height });
      }
      if (isSettled && !drag) line.removeAttribute("points");
    },
  };
}
