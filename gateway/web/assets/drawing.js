// Draws one sensor, or the time axis, on a canvas. Every lane uses the same colour for the same meaning.
import { present } from "./state.js";
import {
  DAY,
  HOUR,
  MINUTE,
  clockTime,
  exactTime,
  offsetAt,
  shortDate,
  longDate,
  valueText,
} from "./words.js";

const OTHER_COLOURS = 5;
const TICK_STEPS = [1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
TICK_STEPS.push(...[1, 2, 4, 7, 14, 28, 91, 364].map((days) => days * DAY));
const PIXELS_A_TICK = 64;
const PIXELS_A_LEVEL = 45;
const [MARGIN, TOP_MARGIN] = [6, 11]; // the top label must clear the bar that marks a stretch
const DASHES = [5, 4];
const [THIN, BOLD] = [1.25, 2]; // a sensor's own line is bold among those of others

/** The last row at or before a time, or -1. */
export function rowAt(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** A canvas made ready for a range of time. */
export class Plot {
  constructor(canvas, range) {
    [this.width, this.height, this.range] = [canvas.clientWidth, canvas.clientHeight, range];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
    this.style = getComputedStyle(canvas);
    this.colours = new Map();
  }

  colour(name) {
    if (!this.colours.has(name)) this.colours.set(name, this.style.getPropertyValue(`--${name}`));
    return this.colours.get(name);
  }

  x(time) {
    const share = (time - this.range.from) / (this.range.to - this.range.from);
    return Math.min(Math.max(share * this.width, -MARGIN), this.width + MARGIN);
  }

  band(from, to, colour, top = 0, height = this.height) {
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillRect(this.x(from), top, Math.max(this.x(to) - this.x(from), 1), height);
  }

  hatch(from, to) {
    const [left, right, pen] = [this.x(from), this.x(to), this.pen];
    if (right - left < 0.5) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, 0, right - left, this.height);
    pen.clip();
    pen.beginPath();
    for (let x = Math.floor(left / 7) * 7 - this.height; x < right; x += 7) {
      pen.moveTo(x, this.height);
      pen.lineTo(x + this.height, 0);
    }
    pen.strokeStyle = this.colour("hatch");
    pen.stroke();
    pen.restore();
  }

  text(words, x, y, colour, backed = false) {
    if (backed) {
      this.pen.fillStyle = this.colour("backing");
      this.pen.fillRect(x - 3, y - 7, this.pen.measureText(words).width + 6, 13);
    }
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillText(words, x, y);
  }

  /** A line through stretches, each of which has one level. It breaks wherever they do not meet. */
  steps(parts, y, colour, width = 1, dashes = []) {
    const pen = this.pen;
    pen.beginPath();
    parts.forEach((part, at) => {
      const joined = at && parts[at - 1].to === part.from;
      pen[joined ? "lineTo" : "moveTo"](this.x(part.from), y(part.value));
      pen.lineTo(this.x(part.to), y(part.value));
    });
    Object.assign(pen, { strokeStyle: this.colour(colour), lineWidth: width, lineJoin: "bevel" });
    pen.setLineDash(dashes);
    pen.stroke();
    pen.setLineDash([]);
    pen.lineWidth = 1;
  }

  /** Round local times within the range. */
  ticks() {
    const { from, to } = this.range;
    const step =
      TICK_STEPS.find((each) => (each / (to - from)) * this.width >= PIXELS_A_TICK) ?? TICK_STEPS.at(-1);
    const ticks = [];
    for (
      let wall = Math.ceil((from + offsetAt(from)) / step) * step;
      wall - offsetAt(to) <= to;
      wall += step
    ) {
      const time = wall - offsetAt(wall - offsetAt(wall));
      const words =
        step > 28 * DAY ? longDate : wall % DAY === 0 ? shortDate : step < MINUTE ? exactTime : clockTime;
      ticks.push({ time, label: words(time) });
    }
    return ticks;
  }
}

export function drawAxis(plot) {
  for (const { time, label } of plot.ticks()) {
    plot.band(time, time, "line", plot.height - 6, 6);
    const half = plot.pen.measureText(label).width / 2;
    if (plot.x(time) >= half && plot.x(time) <= plot.width - half)
      plot.text(label, plot.x(time) - half, 8, "quiet");
  }
}

/** The stretches of a series that lie in the range: [{ from, to, value, row }]. */
function stretches({ times, values, until }, { from, to }) {
  const found = [];
  for (let row = Math.max(rowAt(times, from), 0); row < times.length && times[row] <= to; row++) {
    const end = times[row + 1] ?? until;
    if (end >= from) found.push({ from: times[row], to: end, value: values[row], row });
  }
  return found;
}

function numberStretches(series, range) {
  return stretches(series, range).filter((part) => typeof part.value === "number");
}

/** Whether it is drawn as a line. A number that has no unit and is only ever 0 or 1 is a switch. */
export function isMeasured(sensor, series) {
  const isAmount = (value) => typeof value === "number" && value !== 0 && value !== 1;
  if (sensor.role === "event") return false;
  return Boolean(sensor.unit) || [sensor.value].concat(series?.values ?? []).some(isAmount);
}

/** `series.asked` is the period that was asked for. Outside it, the lack of a reading means nothing. */
export function drawSeries(plot, series, sensor, { outages, ...comparisons }) {
  const parts = stretches(series, plot.range);
  let labels = [];
  if (sensor.role === "event") {
    for (const part of parts) if (part.value != null) plot.band(part.from, part.from, "active");
  } else {
    const { from, to } = series.asked;
    plot.hatch(from, series.times[0] ?? to);
    if (series.until < to - MINUTE) plot.hatch(series.until, to);
    for (const part of parts) if (part.value == null) plot.hatch(part.from, part.to);
    if (isMeasured(sensor, series)) labels = drawNumbers(plot, series, sensor, comparisons);
    else drawStates(plot, parts, looksOf(series, sensor));
  }
  for (const [from, to] of outages) {
    plot.band(from, to, "card");
    plot.hatch(from, to);
  }
  for (const { words, y } of labels) plot.text(words, 3, y, "quiet", true);
}

const otherWords = new Map(); // by sensor, in the order met, so that zooming changes no colour

/** How each value of a series is shown: a map to { word, colour }. */
export function looksOf(series, sensor) {
  const met = otherWords.get(sensor.name) ?? otherWords.set(sensor.name, []).get(sensor.name);
  const colourOf = (word) => {
    if (present.active_words.includes(word.toLowerCase())) return "active";
    if (present.resting_words.includes(word.toLowerCase())) return "rest";
    if (!met.includes(word)) met.push(word);
    return `state-${met.indexOf(word) % OTHER_COLOURS}`;
  };
  const lookOf = (word) => ({ word, colour: colourOf(word) });
  const values = [...new Set(series.values)].filter((value) => value != null).sort();
  return new Map(values.map((value) => [value, lookOf(valueText(value, sensor))]));
}

function drawStates(plot, parts, looks) {
  const shown = parts.filter((part) => part.value != null);
  for (const part of shown) Object.assign(part, looks.get(part.value));
  // Rest goes underneath, so that a pulse of a second still shows in a month.
  for (const atRest of [true, false]) {
    for (const part of shown)
      if ((part.colour === "rest") === atRest) plot.band(part.from, part.to, part.colour);
  }
  for (const { from, to, word, colour } of shown) {
    const left = Math.max(plot.x(from), 0);
    const fits = plot.x(to) - left > 24 && plot.x(to) - left > plot.pen.measureText(word).width + 10;
    const ink = { rest: "quiet", active: "on-colour" }[colour] ?? "on-state";
    if (fits) plot.text(word, left + 5, plot.height / 2, ink);
  }
}

/** Round numbers between two, about `count` of them. */
function roundLevels(lowest, highest, count) {
  const rough = (highest - lowest) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(lowest / step);
  return Array.from({ length: Math.floor(highest / step) - first + 1 }, (_, at) => (first + at) * step);
}

/**
 * `band` is the `times`, `low` and `high` of an alert's evidence, and `others` are [{ series, colour }].
 * Returns the labels of its scale, which go on top of everything.
 */
function drawNumbers(plot, series, sensor, { band, others = [], thresholds = [] }) {
  const own = numberStretches(series, plot.range);
  const [low, high] = ["low", "high"].map((key) =>
    band ? numberStretches({ ...band, values: band[key] }, plot.range) : [],
  );
  const beside = others.map((other) => numberStretches(other.series, plot.range));
  const numbers = [own, low, high, ...beside].flatMap((parts) => parts.map((part) => part.value));
  if (!numbers.length) return [];
  const lowest = numbers.reduce((one, other) => Math.min(one, other), Math.min(...thresholds));
  const highest = numbers.reduce((one, other) => Math.max(one, other), Math.max(...thresholds));
  const share = (value) => (highest > lowest ? (value - lowest) / (highest - lowest) : 0.5);
  const y = (value) => plot.height - MARGIN - share(value) * (plot.height - MARGIN - TOP_MARGIN);
  const level = (value, ...look) => plot.steps([{ ...plot.range, value }], y, ...look);

  const count = Math.floor(plot.height / PIXELS_A_LEVEL);
  const levels = count > 2 && highest > lowest ? roundLevels(lowest, highest, count + 1) : [lowest, highest];
  for (const { time } of plot.ticks()) plot.band(time, time, "grid");
  for (const value of levels) level(value, "grid");
  plot.pen.fillStyle = plot.colour("expected");
  for (const { from, to, value, row } of low) {
    const [left, right] = [from, to].map((time) => Math.round(plot.x(time)));
    plot.pen.fillRect(left, y(value), right - left, y(band.high[row] ?? value) - y(value));
  }
  // Its own line goes underneath, since an erratic one would cover all that it is compared with.
  plot.steps(own, y, "active", others.length ? BOLD : THIN);
  beside.forEach((parts, at) => plot.steps(parts, y, others[at].colour));
  for (const value of thresholds) level(value, "threshold", 1, DASHES);
  const decimals = Math.ceil(-Math.log10(levels[1] - levels[0] || 1)); // enough to tell the levels apart
  const wordsFor = (value) => valueText(value, value === levels.at(-1) ? sensor : {}, decimals);
  return [...new Set(levels)].map((value) => ({ words: wordsFor(value), y: y(value) }));
}

/** Occasions that held are dots above, and those that failed are crosses below. */
export function drawOccasions(plot, { times, held }) {
  Object.assign(plot.pen, { textAlign: "center", font: "bold 15px system-ui, sans-serif" });
  times.forEach((time, at) => {
    const [sign, height, colour] = held[at] ? ["•", 0.28, "good"] : ["×", 0.7, "bad"];
    plot.text(sign, plot.x(time), height * plot.height, colour);
  });
}
