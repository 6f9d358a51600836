// Mouse, touch and keyboard on a timeline: drag to move, pinch or Ctrl-wheel to zoom, tap to pick a moment.

const DRAG_PIXELS = 6;
const KEY_STEP = 1 / 50;

/** `timeline` has `timeAt(clientX)`, `range`, `picked`, `move`, `zoom`, `pick` and `showAll`. */
export function attachGestures(surface, timeline) {
  const fingers = new Map(); // where each one was last
  let travelled = 0;

  surface.addEventListener("pointerdown", (event) => {
    if (event.target.tagName !== "CANVAS") return;
    surface.setPointerCapture(event.pointerId);
    travelled = fingers.size ? Infinity : 0;
    fingers.set(event.pointerId, event.clientX);
  });
  surface.addEventListener("pointermove", (event) => {
    if (!fingers.has(event.pointerId)) return;
    const before = fingers.get(event.pointerId);
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    fingers.set(event.pointerId, event.clientX);
    travelled += Math.abs(event.clientX - before);
    if (other !== undefined) {
      const apart = (x) => Math.max(Math.abs(x - other), DRAG_PIXELS);
      timeline.zoom(apart(before) / apart(event.clientX), timeline.timeAt(other));
    } else if (travelled > DRAG_PIXELS) {
      timeline.move(timeline.timeAt(before) - timeline.timeAt(event.clientX));
    }
  });
  surface.addEventListener("pointerup", (event) => {
    if (fingers.delete(event.pointerId) && travelled <= DRAG_PIXELS)
      timeline.pick(timeline.timeAt(event.clientX));
  });
  surface.addEventListener("pointercancel", (event) => fingers.delete(event.pointerId));

  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    timeline.zoom(
      Math.exp(Math.max(-0.5, Math.min(event.deltaY / 200, 0.5))),
      timeline.timeAt(event.clientX),
    );
  };
  surface.addEventListener("wheel", onWheel, { passive: false });

  surface.addEventListener("keydown", (event) => {
    if (event.target !== surface || event.ctrlKey || event.metaKey || event.altKey) return;
    const { from, to } = timeline.range;
    const step = (sign) => timeline.pick((timeline.picked ?? to) + sign * (to - from) * KEY_STEP);
    const zoomIn = () => timeline.zoom(1 / 2);
    const action = {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      "+": zoomIn,
      "=": zoomIn,
      "-": () => timeline.zoom(2),
      0: () => timeline.showAll(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
