// Times and values as an owner reads them. Times are the gateway's local ones, as in its sentences.

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

let zoneOffsets = [[0, 0]];

export function useOffsets(offsets) {
  zoneOffsets = offsets;
}

export function offsetAt(time) {
  return (zoneOffsets.findLast(([from]) => from <= time) ?? zoneOffsets[0])[1];
}

function wallClock(time) {
  return new Date((time + offsetAt(time)) * 1000);
}

function formatter(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (time) => format.format(wallClock(time));
}

export const clockTime = formatter({ hour: "2-digit", minute: "2-digit" });
export const exactTime = formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const shortDate = formatter({ day: "numeric", month: "short" });
export const longDate = formatter({ day: "numeric", month: "short", year: "numeric" });
const weekday = formatter({ weekday: "short" });

export function dateAndTime(time, clock = clockTime) {
  return `${weekday(time)} ${shortDate(time)}, ${clock(time)}`;
}

/** To and from the text of an <input type="datetime-local">. */
export function asField(time) {
  return wallClock(time).toISOString().slice(0, 19);
}

export function fromField(text) {
  const wall = Date.parse(`${text}Z`) / 1000;
  return wall - offsetAt(wall - offsetAt(wall));
}

export function counted(number, noun) {
  return `${number.toLocaleString("en-GB")} ${noun}${number === 1 ? "" : "s"}`;
}

export function lengthOfTime(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 100 * MINUTE) return counted(Math.round(seconds / MINUTE), "minute");
  return seconds < 2 * DAY
    ? counted(Math.round(seconds / HOUR), "hour")
    : counted(Math.round(seconds / DAY), "day");
}

const FEW_DIGITS = new Intl.NumberFormat("en-GB", { maximumSignificantDigits: 3 });
const ONE_DECIMAL = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 1 });
const WHOLE = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });

export function numberText(number, leastDecimals = 0) {
  if (leastDecimals > 1) return number.toFixed(Math.min(leastDecimals, 12));
  const size = Math.abs(number);
  return (size >= 1000 && leastDecimals < 1 ? WHOLE : size >= 10 ? ONE_DECIMAL : FEW_DIGITS).format(number);
}

/** A reading in its sensor's own words or unit. */
export function valueText(value, sensor, leastDecimals = 0) {
  if (value == null) return "no reading";
  const word = sensor.words && Object.hasOwn(sensor.words, value) ? sensor.words[value] : null;
  if (word || typeof value !== "number") return word ?? String(value);
  return withUnit(numberText(value, leastDecimals), sensor);
}

function withUnit(text, { unit }) {
  return unit ? `${text}${unit === "%" ? "" : " "}${unit}` : text;
}

/** A state as a sensor's items name it. A number's is a range, such as "19..21". */
export function labelText(label, sensor) {
  const isRange = /^[<>]|\d\.\./.test(label);
  const range = label.replace("..", " to ").replace(/^<=?/, "under ").replace(/^>=?/, "from ");
  return isRange ? withUnit(range, sensor) : valueText(label, sensor);
}

export const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
