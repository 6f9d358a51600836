// Mouse, touch and keyboard on a timeline: drag to move, pinch or Ctrl-wheel to zoom, tap to pick a moment.

const DRAG_PIXELS = 6;
const KEY_STEP = 1 / 50;

// These outlast a timeline, which is made again for each frame.
const fingers = new Map(); // where each one was last
let gesture = {};

/** The handlers for a timeline's lanes. Where the timeline has `onSelect`, a drag selects and does not move. */
export function gesturesOn(timeline) {
  const onpointerdown = (event) => {
    if (event.button) return;
    if (event.isPrimary) fingers.clear();
    gesture = fingers.size ? { pinching: true } : { start: event.clientX };
    fingers.set(event.pointerId, event.clientX);
    timeline.select(null);
  };
  const onpointermove = (event) => {
    if (!fingers.has(event.pointerId) || !event.buttons) return;
    const before = fingers.get(event.pointerId);
    const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
    fingers.set(event.pointerId, event.clientX);
    if (other !== undefined) {
      const apart = (x) => Math.max(Math.abs(x - other), DRAG_PIXELS);
      return timeline.zoom(apart(before) / apart(event.clientX), timeline.timeAt(other));
    }
    gesture.dragging ||= Math.abs(event.clientX - gesture.start) > DRAG_PIXELS;
    if (!gesture.dragging) return;
    // Only now, since a captured pointer's click would not reach a link.
    event.currentTarget.setPointerCapture(event.pointerId);
    if (timeline.onSelect) timeline.select([gesture.start, event.clientX].map((x) => timeline.timeAt(x)));
    else timeline.move(timeline.timeAt(before) - timeline.timeAt(event.clientX));
  };
  const onpointerup = (event) => {
    if (!fingers.delete(event.pointerId) || gesture.pinching) return;
    if (gesture.dragging) timeline.finishSelecting();
    else if (event.target.tagName === "CANVAS")
      timeline.tap(timeline.timeAt(event.clientX), event.target.dataset.sensor);
  };
  const onpointercancel = (event) => {
    fingers.delete(event.pointerId);
    timeline.select(null);
  };
  // Two fingers must not scroll the page, which would end the pinch.
  const ontouchmove = (event) => {
    if (event.touches.length > 1 && event.cancelable) event.preventDefault();
  };
  const onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a plain wheel scrolls the page
    event.preventDefault();
    const factor = Math.exp(Math.max(-0.5, Math.min(event.deltaY / 200, 0.5)));
    timeline.zoom(factor, timeline.timeAt(event.clientX));
  };
  const onkeydown = (event) => {
    if (event.target !== event.currentTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    const { from, to } = timeline.range;
    const step = (sign) => timeline.pick((timeline.picked ?? to) + sign * (to - from) * KEY_STEP);
    const zoomIn = () => timeline.zoom(1 / 2);
    const action = {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      "+": zoomIn,
      "=": zoomIn,
      "-": () => timeline.zoom(2),
      0: () => timeline.showLength(Infinity),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  };
  const ondragstart = (event) => event.preventDefault();
  const pointer = { onpointerdown, onpointermove, onpointerup, onpointercancel };
  return { ...pointer, ontouchmove, onwheel, onkeydown, ondragstart };
}
