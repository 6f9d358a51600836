// One sensor's row in a timeline: its name, its value at the picked moment, and its chart.
import { element, fill } from "./dom.js";
import { Easel, drawSeries, isMeasured, rowAt } from "./drawing.js";
import { UNWELL, known, linkTo, sensorNamed } from "./state.js";
import { dateAndTime, exactTime, titleOf, valueText } from "./words.js";

export function healthBadge(sensor) {
  return UNWELL.includes(sensor.health) && element("span.badge", sensor.health);
}

export class Lane {
  series = null;
  atPicked = null; // the exact row at the picked moment, where `series` is thinned

  constructor(name) {
    this.name = name;
    this.canvas = element("canvas", { role: "img", "aria-label": `Readings of ${titleOf(this.sensor)}` });
    this.reading = element("span.reading");
    const title = element("a", { href: linkTo("sensor", name) }, titleOf(this.sensor));
    this.node = element(
      "div.lane",
      element("div.lane-head", title, healthBadge(this.sensor), this.reading),
      this.canvas,
    );
    this.node.classList.toggle("measured", isMeasured(null, this.sensor));
  }

  get sensor() {
    return sensorNamed(this.name);
  }

  draw({ range, picked, trouble }) {
    if (this.series)
      this.node.classList.toggle(
        "measured",
        isMeasured(this.series, this.sensor) || isMeasured(null, this.sensor),
      );
    const easel = new Easel(this.canvas, range);
    if (this.series) drawSeries(easel, this.series, this.sensor, known.present);
    if (trouble) easel.band(trouble.from, trouble.to ?? known.present.end, "trouble");
    if (picked != null) easel.band(picked, picked, "ink");
    this.canvas.dataset.drawn = Boolean(this.series);
    this.showReading(picked ?? known.present.end);
  }

  showReading(moment) {
    const series = this.atPicked ?? this.series;
    if (!series) return;
    const row = rowAt(series.times, moment);
    const unheard = known.present.outages.some(([from, to]) => from <= moment && moment < to);
    const value = unheard ? null : series.values[row];
    const rough = series.thinned && value != null;
    const since =
      row >= 0 &&
      !rough &&
      !unheard &&
      `${this.sensor.role === "event" ? "at" : "since"} ${dateAndTime(series.times[row], exactTime)}`;
    fill(
      this.reading,
      element("b", `${rough ? "about " : ""}${valueText(value, this.sensor)}`),
      since && element("span.since", ` ${since}`),
    );
  }
}
