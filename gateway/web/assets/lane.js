// One sensor's row in a timeline: its name, its value at the picked moment, and its chart.
import { element, fill } from "./dom.js";
import { Easel, drawSeries, isMeasured, rowAt } from "./drawing.js";
import { source } from "./source.js";
import { UNWELL, currentValue, known, linkTo, sensorNamed } from "./state.js";
import { dateAndTime, exactTime, titleOf, valueText } from "./words.js";

const TROUBLE_BAR = 3; // pixels

export function healthBadge(sensor) {
  return UNWELL.includes(sensor.health) && element("span.badge", sensor.health);
}

export class Lane {
  series = null;
  exact = null; // live: the sensor's row at the picked moment, since `series` may be thinned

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
    if (trouble) {
      const span = [trouble.from, trouble.to ?? known.present.end];
      easel.band(...span, "trouble");
      easel.band(...span, "bad", 0, TROUBLE_BAR);
    }
    if (picked != null) easel.band(picked, picked, "ink");
    this.canvas.dataset.drawn = Boolean(this.series);
    this.showReading(picked);
  }

  readingAt(picked) {
    if (source.live) {
      const row = picked == null ? this.sensor : this.exact;
      return row && { value: currentValue(row), since: row.last_changed };
    }
    if (!this.series) return null;
    const { times, values, thinned, until } = this.series;
    const moment = picked ?? known.present.end;
    const row = rowAt(times, moment);
    if (moment > until || known.present.outages.some(([from, to]) => from <= moment && moment < to))
      return {};
    return {
      value: values[row],
      since: !thinned && row > 0 && times[row],
      rough: thinned && values[row] != null,
    };
  }

  showReading(picked) {
    const reading = this.readingAt(picked);
    if (!reading) return fill(this.reading);
    const { value, since, rough } = reading;
    const when = since && `${this.sensor.role === "event" ? "at" : "since"} ${dateAndTime(since, exactTime)}`;
    const text = `${rough ? "about " : ""}${valueText(value, this.sensor)}`;
    fill(this.reading, element("b", text), when && element("span.since", ` ${when}`));
  }
}
