// Sensors on one time axis, whose period and picked moment are in the address.
// Only the lanes on the screen are loaded and painted.
import { address, changeAddress, linkTo } from "./address.js";
import { button, element, quiet, redraw, whenStill } from "./dom.js";
import { Plot, drawAxis, drawOccasions, drawSeries, isMeasured, looksOf, rowAt } from "./drawing.js";
import { gesturesOn } from "./gestures.js";
import { answerTo, source } from "./source.js";
import { currentValue, present, sensorNamed } from "./state.js";
import {
  DAY,
  HOUR,
  asField,
  dateAndTime,
  exactTime,
  fromField,
  lengthOfTime,
  numberText,
  valueText,
} from "./words.js";

const NARROWEST = 20; // seconds
const POINTS_A_PIXEL = 2;
const LOADED_BEYOND_SCREEN = 300; // pixels
const MARK_BAR = 3; // pixels
const MOST_STATES_IN_KEY = 5;
const PRESETS = { Hour: HOUR, Day: DAY, Week: 7 * DAY, All: Infinity };
// A stretch is shown after twice its own length of what came before, but within these bounds.
const [LEAST_CONTEXT, MOST_CONTEXT] = [2 * DAY, 3 * DAY];
const GESTURES_HELP = matchMedia("(pointer: coarse)").matches
  ? "Tap a chart to see what was true then. Drag to move, and pinch to zoom."
  : "Click a chart to see what was true then. Drag to move, and zoom with Ctrl and the wheel.";
const KEYS_HELP = "Timeline. Arrow keys pick a moment, plus and minus zoom, and zero shows everything.";

const loadedSeries = new Map(); // by name, each with the period that was `asked` for
let outages = [];
let isLoading = false;
let selection = null; // { from, to }, while a finger is dragging over it

/** Paints the charts that are on the screen or near it, and fetches the readings that they lack. */
export function paintCharts() {
  const near = [...document.querySelectorAll("canvas")].filter((canvas) => {
    const { top, bottom } = canvas.getBoundingClientRect();
    return bottom > -LOADED_BEYOND_SCREEN && top < innerHeight + LOADED_BEYOND_SCREEN;
  });
  const lacking = near.flatMap((canvas) => canvas.paint(canvas) ?? []);
  if (lacking.length) loadSoon(lacking, near[0].clientWidth);
}

const loadSoon = whenStill(source.live ? 60 : 0, async (lacking, pixels) => {
  if (isLoading) return;
  isLoading = true;
  const [{ asked }, sensors] = [lacking[0], lacking.map((each) => each.name)];
  const points = Math.max(100, Math.round(pixels * POINTS_A_PIXEL));
  const params = { sensors, points, since: asked.from, until: asked.to + 1 };
  // After a failure, the next poll paints again and so asks again. The banner tells of the cause.
  const reply = await source.ask("history", params).catch(() => null);
  isLoading = false;
  if (!reply) return;
  for (const name of sensors) {
    const series = reply.series.find((each) => each.name === name) ?? { times: [], values: [] };
    loadedSeries.set(name, { ...series, asked });
  }
  outages = reply.outages;
  redraw();
});

/** The period that shows a stretch with enough before it to compare with. */
export function periodAround(since, until, leastContext = LEAST_CONTEXT) {
  const length = Math.max((until ?? present.end) - since, HOUR);
  const from = since - Math.max(Math.min(2 * length, MOST_CONTEXT), leastContext);
  return { from, to: until ? until + (until - from) / 10 : present.end };
}

function keyEntry(colour, ...words) {
  return element("span.key", element(`i.${colour}`), words);
}

/** The states that their colours alone would not explain. */
function stateKeys(series, sensor) {
  return [...(sensor.role === "event" ? [] : looksOf(series, sensor).values())]
    .filter(({ colour }) => colour.startsWith("state"))
    .slice(0, MOST_STATES_IN_KEY)
    .map(({ word, colour }) => keyEntry(colour, word));
}

export class Timeline {
  /**
   * `rows` are headings, as elements, and lanes: { name, tall, extra, band, others, thresholds },
   * whose `sensor` and `series` may replace those of the name.
   * The settings are:
   * - `period` and `at`, which stand in while the address has none, and `atWords`, which say what `at` is;
   * - `marked`, a stretch to tint, and `occasions`, to show above the lanes;
   * - `onTap` and `onSelect`, which replace picking a moment and moving.
   */
  constructor(rows, settings = {}) {
    Object.assign(this, { rows, period: { last: source.live ? DAY : Infinity }, ...settings });
    this.whole = { from: Math.min(present.start, present.end - NARROWEST), to: present.end };
  }

  get #hasOwnPeriod() {
    return address.last || (address.from && address.to);
  }

  get range() {
    const { from, to, last } = this.#hasOwnPeriod ? address : this.period;
    return this.#within(last ? { from: present.end - last, to: present.end } : { from, to });
  }

  get picked() {
    const at = address.at ?? (this.#hasOwnPeriod ? null : this.at);
    return at && Math.min(Math.max(at, this.whole.from), this.whole.to);
  }

  /** Where zooming keeps its place: the picked moment, the present, or the middle. */
  get #focus() {
    const [{ from, to }, picked] = [this.range, this.picked];
    if (picked != null && from <= picked && picked <= to) return picked;
    return to === present.end ? to : (from + to) / 2;
  }

  #within({ from, to }) {
    const length = Math.min(Math.max(to - from, NARROWEST), this.whole.to - this.whole.from);
    const end = Math.min(Math.max(to, this.whole.from + length), this.whole.to);
    return { from: end - length, to: end };
  }

  /** A range as the address has it. One that ends at the present follows the present. */
  #period(range) {
    const { from, to } = this.#within(range);
    return to === present.end
      ? { from: null, to: null, last: Math.ceil(to - from) }
      : { from: Math.round(from), to: Math.round(to), last: null };
  }

  linkTo(view, name) {
    return linkTo(view, name, { ...this.#period(this.range), at: this.picked });
  }

  timeAt(clientX) {
    const { left, width } = document.querySelector("canvas.axis").getBoundingClientRect();
    const { from, to } = this.range;
    return from + ((clientX - left) / width) * (to - from);
  }

  show(range) {
    changeAddress({ ...this.#period(range), at: this.picked });
  }

  showLength(seconds) {
    const half = Math.min(seconds / 2, this.whole.to - this.whole.from);
    this.show({ from: this.#focus - half, to: this.#focus + half });
  }

  move(seconds) {
    this.show({ from: this.range.from + seconds, to: this.range.to + seconds });
  }

  zoom(factor, around = this.#focus) {
    const { from, to } = this.range;
    this.show({ from: around - (around - from) * factor, to: around + (to - around) * factor });
  }

  pick(time) {
    const [at, { from, to }] = [Math.min(Math.max(time, this.whole.from), this.whole.to), this.range];
    changeAddress({ at: Math.round(at) });
    if (at < from || at > to) this.move(at - (from + to) / 2);
  }

  tap(time, name) {
    if (this.onTap && name) this.onTap(time, name);
    else this.pick(time);
  }

  select(times) {
    if (times || selection) redraw();
    selection = times && { from: Math.min(...times), to: Math.max(...times) };
  }

  finishSelecting() {
    if (selection) this.onSelect(selection);
    this.select(null);
  }

  get node() {
    const paintAxis = (canvas) => void drawAxis(new Plot(canvas, this.range));
    return element(
      "section.card.timeline",
      { id: "timeline" },
      element("div.controls", this.#controls(), element("canvas.axis", { paint: paintAxis })),
      element(
        "div.lanes",
        { tabindex: 0, role: "group", "aria-label": KEYS_HELP, ...gesturesOn(this) },
        this.occasions && this.#occasionsLane(),
        this.rows.map((row) => (row instanceof Node ? row : this.#lane(row))),
      ),
      element(
        "p.keys",
        this.marked && keyEntry(this.marked.colour, this.marked.words),
        keyEntry("hatched", "Times without a reading"),
      ),
      !this.onTap && quiet(GESTURES_HELP),
      this.#outageNote(),
    );
  }

  #controls() {
    const { from, to } = selection ?? this.range;
    const named = (sign, name, action) => button(sign, action, { "aria-label": name, title: name });
    const onchange = ({ target }) =>
      Number.isFinite(fromField(target.value)) && this.pick(fromField(target.value));
    const showLatest = () => changeAddress({ ...this.#period(this.range), at: null });
    const field = { type: "datetime-local", step: 1, value: asField(this.picked ?? present.end), onchange };
    return [
      element(
        "div.segments",
        named("‹", "Earlier", () => this.move((from - to) / 2)),
        named("›", "Later", () => this.move((to - from) / 2)),
        named("−", "Zoom out", () => this.zoom(3)),
        named("+", "Zoom in", () => this.zoom(1 / 3)),
        Object.entries(PRESETS).map(([label, seconds]) => button(label, () => this.showLength(seconds))),
      ),
      !this.onTap &&
        element(
          "div.picked",
          element("label", "At", element("input", { ...field, "aria-label": "Values at" })),
          this.picked != null && button("Latest", showLatest),
        ),
      element("span.quiet.caption", `${lengthOfTime(to - from)}, from ${dateAndTime(from)}`),
    ];
  }

  #occasionsLane() {
    const paint = (canvas) => {
      const plot = this.#plotOn(canvas);
      drawOccasions(plot, this.occasions);
      this.#drawMarks(plot);
    };
    return element(
      "div.lane",
      element("div.lane-head", element("span.held", "• held"), element("span.failed", "× failed")),
      element("canvas.marks", { role: "img", "aria-label": "The times that it held and failed", paint }),
    );
  }

  #lane(lane) {
    const [sensor, series] = [lane.sensor ?? sensorNamed(lane.name), this.#seriesOf(lane)];
    const measured = isMeasured(sensor, series);
    const keys = measured ? this.#comparisonKeys(lane, sensor) : series ? stateKeys(series, sensor) : [];
    const chart = { role: "img", "aria-label": `Readings of ${sensor.title}`, "data-sensor": sensor.name };
    return element(
      `div.lane${measured ? ".measured" : ""}${lane.tall ? ".tall" : ""}`,
      element(
        "div.lane-head",
        element("a", { href: !sensor.unlisted && this.linkTo("sensor", lane.name) }, sensor.title),
        lane.extra ?? element("span.reading", this.#reading(lane, sensor)),
      ),
      element("canvas", { ...chart, "data-drawn": !!series, paint: (canvas) => this.#paint(canvas, lane) }),
      keys.length > 0 && element("p.keys", keys),
    );
  }

  #comparisonKeys({ band, others = [], thresholds = [], thresholdWords = "Threshold" }, sensor) {
    const threshold = (value) =>
      keyEntry("line.threshold", `${thresholdWords} `, element("b", valueText(value, sensor)));
    const other = (name, at) => {
      const reading = this.#readingOf({ name });
      const value = reading && ` ${valueText(reading.value, sensorNamed(name))}`;
      return keyEntry(`line.other-${at}`, sensorNamed(name).title, element("b", value));
    };
    return [
      band && keyEntry("expected", "Expected", element("b", this.#expectedText(band, sensor))),
      ...others.map(other),
      ...thresholds.map(threshold),
    ].filter(Boolean);
  }

  #expectedText(band, sensor) {
    const moment = this.picked ?? present.end;
    const [low, high] = [band.low, band.high].map((edge) => edge[rowAt(band.times, moment)]);
    if (low == null || moment > band.until) return null;
    const from = numberText(low) === numberText(high) ? "about" : `${numberText(low)} to`;
    return ` ${from} ${valueText(high, sensor)}`;
  }

  #seriesOf(lane) {
    return lane.series ?? loadedSeries.get(lane.name);
  }

  /** Returns what must be loaded for it. */
  #paint(canvas, lane) {
    const [plot, series] = [this.#plotOn(canvas), this.#seriesOf(lane)];
    const others = (lane.others ?? [])
      .map((name, at) => ({ series: loadedSeries.get(name), colour: `other-${at}` }))
      .filter((other) => other.series);
    const sensor = lane.sensor ?? sensorNamed(lane.name);
    if (series) drawSeries(plot, series, sensor, { ...lane, outages, others });
    this.#drawMarks(plot);
    const asked = source.live ? plot.range : this.whole;
    const isLoaded = (name) => JSON.stringify(loadedSeries.get(name)?.asked) === JSON.stringify(asked);
    return [lane.name, ...(lane.others ?? [])]
      .filter((name) => !isLoaded(name))
      .map((name) => ({ name, asked }));
  }

  /** The tint goes under the readings, whose colours it would otherwise spoil. */
  #plotOn(canvas) {
    const [plot, { marked }] = [new Plot(canvas, this.range), this];
    if (marked) plot.band(marked.from, marked.to ?? present.end, marked.colour);
    return plot;
  }

  #drawMarks(plot) {
    const { marked, picked } = this;
    if (marked) plot.band(marked.from, marked.to ?? present.end, `${marked.colour}-edge`, 0, MARK_BAR);
    if (selection) plot.band(selection.from, selection.to, "chosen");
    if (picked != null) plot.band(picked, picked, "ink");
  }

  /** A chart may be rounded, thinned or elsewhere in time, so the value comes from `sensors` where it can. */
  #readingOf(lane) {
    const picked = this.picked;
    if ((source.live || picked == null) && !lane.series) {
      const rows = picked == null ? present : answerTo("sensors", { at: picked }, Infinity).result;
      const row = rows?.sensors.find((each) => each.name === lane.name);
      // The present's `last_changed` is when it took its last value, and not when it lost it.
      const since = row && (picked != null || row.value != null) && row.last_changed;
      if (row || !rows) return row && { value: currentValue(row), since };
    }
    const [series, moment] = [this.#seriesOf(lane), picked ?? present.end];
    if (!series || moment < series.asked.from || moment > series.asked.to) return null;
    const { times, values, thinned, until } = series;
    if (moment > until || outages.some(([from, to]) => from <= moment && moment < to)) return {};
    const row = rowAt(times, moment);
    return {
      value: values[row],
      since: !thinned && row > 0 && times[row],
      rough: thinned && values[row] != null,
    };
  }

  #reading(lane, sensor) {
    const reading = this.#readingOf(lane);
    if (!reading) return null;
    const { value, since, rough } = reading;
    // A number changes all the time, so when it did is only told if it has not for a while.
    const isFresh =
      typeof value === "number" && isMeasured(sensor) && (this.picked ?? present.end) - since < HOUR;
    const when =
      since && !isFresh
        ? `${sensor.role === "event" ? "at" : "since"} ${dateAndTime(since, exactTime)}`
        : this.picked === this.at && this.atWords;
    return [
      element("b", `${rough ? "about " : ""}${valueText(value, sensor)}`),
      when && element("span.since", ` ${when}`),
    ];
  }

  /** The longest stretch without data, in words, since a chart alone is easy to misread. */
  #outageNote() {
    const range = this.range;
    const [from, to] =
      outages
        .filter(([from, to]) => to - from > HOUR && from < range.to && to > range.from)
        .sort((one, other) => other[1] - other[0] - (one[1] - one[0]))[0] ?? [];
    return from && quiet(`Nothing was recorded for ${lengthOfTime(to - from)} from ${dateAndTime(from)}.`);
  }
}
