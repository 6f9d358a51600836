// Draws one sensor, or the time axis, on a canvas. Every lane uses the same colour for the same meaning.
import {
  DAY,
  HOUR,
  MINUTE,
  clockTime,
  exactTime,
  numberText,
  offsetAt,
  shortDate,
  longDate,
  valueText,
} from "./words.js";

const AT_REST = new Set("off closed clear dry false 0 idle not_home away locked below_horizon".split(" "));
const ACTIVE = new Set("on open detected occupied wet true 1 home unlocked above_horizon".split(" "));
const OTHER_COLOURS = 5;
const TICK_STEPS = [1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR];
TICK_STEPS.push(...[1, 2, 7, 14, 28, 91, 364].map((days) => days * DAY));
const PIXELS_A_TICK = 72;
const MARGIN = 5;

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
export class Easel {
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
    this.band(from, to, "card");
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
      this.pen.fillStyle = this.colour("card");
      this.pen.fillRect(0, y - 6, x + this.pen.measureText(words).width + 3, 12);
    }
    this.pen.fillStyle = this.colour(colour);
    this.pen.fillText(words, x, y);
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

export function drawAxis(easel) {
  for (const { time, label } of easel.ticks()) {
    easel.band(time, time, "line", easel.height - 6, 6);
    const half = easel.pen.measureText(label).width / 2;
    if (easel.x(time) >= half && easel.x(time) <= easel.width - half)
      easel.text(label, easel.x(time) - half, 8, "quiet");
  }
}

/** The stretches of a series that lie in the range: [{ from, to, value }]. */
function stretches({ times, values }, { from, to }, end) {
  const found = [];
  for (let row = Math.max(rowAt(times, from), 0); row < times.length && times[row] <= to; row++) {
    found.push({ from: times[row], to: times[row + 1] ?? end, value: values[row] });
  }
  return found;
}

export function isMeasured(series, sensor) {
  const isAmount = (value) => typeof value === "number" && value !== 0 && value !== 1;
  return sensor.role !== "event" && (series?.values ?? [sensor.value]).some(isAmount);
}

export function drawSeries(easel, series, sensor, { end, outages, lulls = [] }) {
  const parts = stretches(series, easel.range, series.until ?? end);
  if (sensor.role === "event") {
    for (const part of parts) if (part.value != null) easel.band(part.from, part.from, "active");
  } else {
    easel.hatch(easel.range.from, series.times[0] ?? end);
    if (series.until < Math.min(end, easel.range.to) - MINUTE) easel.hatch(series.until, end);
    for (const part of parts) if (part.value == null) easel.hatch(part.from, part.to);
    (isMeasured(series, sensor) ? drawNumbers : drawStates)(easel, parts, sensor);
  }
  for (const [from, to] of lulls) easel.band(from, to, "veil");
  for (const [from, to] of outages) easel.hatch(from, to);
}

const otherWords = new Map(); // by sensor, in the order met, so that zooming changes no colour

function colourOfState({ value, word }, sensor) {
  for (const spelling of [word.toLowerCase(), String(value)]) {
    if (AT_REST.has(spelling)) return "rest";
    if (ACTIVE.has(spelling)) return "active";
  }
  const met = otherWords.get(sensor.name) ?? otherWords.set(sensor.name, []).get(sensor.name);
  if (!met.includes(word)) met.push(word);
  return `state-${met.indexOf(word) % OTHER_COLOURS}`;
}

function drawStates(easel, parts, sensor) {
  const shown = parts
    .filter((part) => part.value != null)
    .map((part) => ({ ...part, word: valueText(part.value, sensor) }));
  for (const part of shown) part.colour = colourOfState(part, sensor);
  // Rest goes underneath, so that a pulse of a second still shows in a month.
  for (const atRest of [true, false]) {
    for (const part of shown)
      if ((part.colour === "rest") === atRest) easel.band(part.from, part.to, part.colour);
  }
  for (const { from, to, word, colour } of shown) {
    const left = Math.max(easel.x(from), 0);
    const fits = easel.x(to) - left > 24 && easel.x(to) - left > easel.pen.measureText(word).width + 10;
    if (fits)
      easel.text(
        word,
        left + 5,
        easel.height / 2,
        { rest: "quiet", active: "on-colour" }[colour] ?? "on-state",
      );
  }
}

function drawNumbers(easel, parts, sensor) {
  const numbers = parts.filter((part) => typeof part.value === "number");
  if (!numbers.length) return;
  const lowest = numbers.reduce((least, part) => Math.min(least, part.value), Infinity);
  const highest = numbers.reduce((most, part) => Math.max(most, part.value), -Infinity);
  const y = (value) =>
    easel.height -
    MARGIN -
    (highest > lowest ? (value - lowest) / (highest - lowest) : 0.5) * (easel.height - 2 * MARGIN);
  for (const { time } of easel.ticks()) easel.band(time, time, "grid");
  const pen = easel.pen;
  pen.beginPath();
  numbers.forEach((part, at) => {
    const joined = at && numbers[at - 1].to === part.from;
    pen[joined ? "lineTo" : "moveTo"](easel.x(part.from), y(part.value));
    pen.lineTo(easel.x(part.to), y(part.value));
  });
  [pen.strokeStyle, pen.lineWidth, pen.lineJoin] = [easel.colour("active"), 1.25, "bevel"];
  pen.stroke();
  pen.lineWidth = 1;
  easel.text(valueText(highest, sensor), 0, 8, "quiet", true);
  if (highest > lowest) easel.text(numberText(lowest), 0, easel.height - 7, "quiet", true);
}

/** Occasions that held are dots above, and those that failed are crosses below. */
export function drawOccasions(easel, { times, held }) {
  const pen = easel.pen;
  times.forEach((time, at) => {
    const x = easel.x(time);
    pen.beginPath();
    if (held[at]) {
      pen.arc(x, easel.height * 0.28, 2.5, 0, 2 * Math.PI);
      pen.fillStyle = easel.colour("good");
      pen.fill();
    } else {
      const y = easel.height * 0.72;
      for (const side of [-3.5, 3.5]) {
        pen.moveTo(x - 3.5, y - side);
        pen.lineTo(x + 3.5, y + side);
      }
      [pen.strokeStyle, pen.lineWidth] = [easel.colour("bad"), 1.5];
      pen.stroke();
    }
  });
}
