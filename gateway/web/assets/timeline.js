// Sensors on one true time axis that can be zoomed. Only the lanes on the screen are loaded and drawn.
import { button, element, quiet, whenStill } from "./dom.js";
import { Easel, drawAxis, drawOccasions } from "./drawing.js";
import { attachGestures } from "./gestures.js";
import { Lane } from "./lane.js";
import { source } from "./source.js";
import { known } from "./state.js";
import { DAY, HOUR, asField, dateAndTime, fromField, lengthOfTime } from "./words.js";

const NARROWEST = 20; // seconds
const POINTS_A_PIXEL = 2;
const PRESETS = { Hour: HOUR, Day: DAY, Week: 7 * DAY };

const MOST_GAPS_NAMED = 3;

/** The longest stretches without data, in words, since a chart alone is easy to misread. */
function gapNotes() {
  const { outages, lulls = [] } = known.present;
  const longest = (gaps) =>
    gaps
      .filter(([from, to]) => to - from > HOUR)
      .sort((one, other) => other[1] - other[0] - (one[1] - one[0]))
      .slice(0, MOST_GAPS_NAMED);
  const span = ([from, to]) => `for ${lengthOfTime(to - from)} from ${dateAndTime(from)}`;
  const unexplained = lulls.filter(
    ([from, to]) => !outages.some(([start, stop]) => start < to && from < stop),
  );
  return [
    longest(outages).map((gap) => quiet(`Nothing was recorded ${span(gap)}.`)),
    longest(unexplained).map((gap) =>
      quiet(`No sensor changed ${span(gap)}, which is tinted yellow. That may be an outage.`),
    ),
  ];
}

export class Timeline {
  picked = null;
  #visible = new Set();
  #loads = 0;

  /** `rows` holds sensor names, and headings as elements. `trouble` is a stretch to mark. */
  constructor(rows, { occasions, trouble, range } = {}) {
    Object.assign(this, { occasions, trouble });
    const lanes = rows.map((row) => (typeof row === "string" ? new Lane(row) : row));
    this.lanes = lanes.filter((lane) => lane instanceof Lane);
    this.axis = element("canvas.axis");
    this.marks =
      occasions &&
      element("canvas.marks", { role: "img", "aria-label": "The times that it held and failed" });
    this.caption = element("span.quiet.caption");
    this.field = element("input", { type: "datetime-local", step: 1, onchange: () => this.#pickTyped() });
    const help = "Timeline. Arrow keys pick a moment, plus and minus zoom, and zero shows everything.";
    const key = element(
      "div.lane-head",
      element("span", element("span.held", "● held"), " ", element("span.failed", "✕ failed")),
    );
    this.surface = element(
      "div.lanes",
      { tabindex: 0, role: "group", "aria-label": help },
      element("div.axis-row", this.axis),
      this.marks && element("div.lane", key, this.marks),
      lanes.map((lane) => lane.node ?? lane),
    );
    const legend = `Tap a chart to see what was true then. Drag to move, and pinch to zoom. Hatching means no reading.`;
    this.node = element("section.card.timeline", this.#controls(), this.surface, quiet(legend), gapNotes());
    attachGestures(this.surface, this);
    this.#watch();
    this.show(range ?? this.#whole());
  }

  #controls() {
    const last = (seconds) => () => {
      const middle = this.picked ?? known.present.end;
      this.show({ from: middle - seconds / 2, to: middle + seconds / 2 });
    };
    return element(
      "div.controls",
      element(
        "div.buttons",
        button("+", () => this.zoom(1 / 3), { "aria-label": "Zoom in" }),
        button("−", () => this.zoom(3), { "aria-label": "Zoom out" }),
        Object.entries(PRESETS).map(([label, seconds]) => button(label, last(seconds))),
        button("All", () => this.showAll()),
      ),
      element("label", "Values at ", this.field),
      this.caption,
    );
  }

  #watch() {
    const laneOf = new Map(this.lanes.map((lane) => [lane.node, lane]));
    const note = (entries) => {
      for (const entry of entries)
        this.#visible[entry.isIntersecting ? "add" : "delete"](laneOf.get(entry.target));
      this.#load();
    };
    this.observers = [
      new IntersectionObserver(note, { rootMargin: "300px" }),
      new ResizeObserver(() => this.#drawSoon()),
    ];
    for (const lane of this.lanes) this.observers[0].observe(lane.node);
    this.observers[1].observe(this.axis);
  }

  close() {
    for (const observer of this.observers) observer.disconnect();
  }

  #whole() {
    const { start, end } = known.present;
    return { from: Math.min(start, end - NARROWEST), to: end };
  }

  timeAt(clientX) {
    const { left, width } = this.axis.getBoundingClientRect();
    return this.range.from + ((clientX - left) / width) * (this.range.to - this.range.from);
  }

  show({ from, to }) {
    const whole = this.#whole();
    const length = Math.min(Math.max(to - from, NARROWEST), whole.to - whole.from);
    const start = Math.min(Math.max(from, whole.from), whole.to - length);
    this.range = { from: start, to: start + length };
    this.following = this.range.to >= whole.to - 1;
    this.#drawSoon();
    this.#loadSoon();
  }

  showAll() {
    this.picked = null;
    this.show(this.#whole());
  }

  move(seconds) {
    this.show({ from: this.range.from + seconds, to: this.range.to + seconds });
  }

  zoom(
    factor,
    around = this.picked ?? (this.following ? this.range.to : (this.range.from + this.range.to) / 2),
  ) {
    const { from, to } = this.range;
    this.show({ from: around - (around - from) * factor, to: around + (to - around) * factor });
  }

  pick(time) {
    const whole = this.#whole();
    this.picked = Math.min(Math.max(Math.round(time), whole.from), whole.to);
    for (const lane of this.lanes) lane.exact = null;
    const { from, to } = this.range;
    this.move(this.picked < from || this.picked > to ? this.picked - (from + to) / 2 : 0);
  }

  #pickTyped() {
    const time = fromField(this.field.value);
    if (Number.isFinite(time)) this.pick(time);
  }

  /** The present has moved on. A range that ended at the present goes with it. */
  update() {
    if (this.following) this.move(known.present.end - this.range.to);
  }

  #loadSoon = whenStill(120, () => this.#load());

  async #load() {
    const [lanes, load] = [[...this.#visible], ++this.#loads];
    const wanted = source.live ? lanes : lanes.filter((lane) => !lane.series);
    if (wanted.length) {
      const points = Math.max(100, Math.round(this.axis.clientWidth * POINTS_A_PIXEL));
      const period = { since: this.range.from, until: this.range.to + 1 };
      const replies = await Promise.all([
        source.ask("history", { sensors: wanted.map((lane) => lane.name), points, ...period }),
        source.live && this.picked != null && source.ask("sensors", { at: this.picked }),
      ]).catch(() => null); // the banner tells of a daemon that is away
      if (!replies || load !== this.#loads) return;
      const [{ series }, then] = replies;
      for (const lane of wanted) {
        const own = (each) => each.name === lane.name;
        lane.series = series.find(own) ?? { times: [], values: [] };
        lane.exact = then ? (then.sensors.find(own) ?? {}) : null;
      }
    }
    this.#drawSoon();
  }

  #drawSoon() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.node.isConnected) this.#draw();
    });
  }

  #draw() {
    const { from, to } = this.range;
    this.caption.textContent = `${lengthOfTime(to - from)}, from ${dateAndTime(from)}`;
    if (document.activeElement !== this.field) this.field.value = asField(this.picked ?? known.present.end);
    drawAxis(new Easel(this.axis, this.range));
    if (this.marks) drawOccasions(new Easel(this.marks, this.range), this.occasions);
    for (const lane of this.#visible) lane.draw(this);
  }
}
