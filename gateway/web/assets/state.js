// What the page knows, and the one search that narrows all of it.
import { source } from "./source.js";
import { inNaturalOrder, titleOf, useOffsets } from "./words.js";

export const SECTIONS = ["changes", "habits", "rules"];
export const UNWELL = ["silent", "offline", "stuck", "flapping"];
const NO_PLACE = "Other sensors";

export const known = { present: null, sensors: new Map(), sections: {}, search: "" };

export async function refreshPresent() {
  known.present = await source.ask("present");
  known.sensors = new Map(known.present.sensors.map((sensor) => [sensor.name, sensor]));
  useOffsets(known.present.offsets);
}

export async function refreshSection(section) {
  const { reply, period } = await source.ask(section);
  const findings = reply[section].map((finding) => ({
    ...finding,
    section,
    id: finding.id ?? `${finding.kind}:${finding.sensors}:${finding.items}`,
  }));
  known.sections[section] = {
    findings,
    period,
    note: reply.note,
    total: reply.total,
    complete: reply.complete,
  };
}

export function allAlerts() {
  return known.present.alerts.alerts.map((alert) => ({ ...alert, section: "alerts" }));
}

export function findingById(id) {
  return [...allAlerts(), ...Object.values(known.sections).flatMap((each) => each.findings)].find(
    (each) => each.id === id,
  );
}

export function sensorNamed(name) {
  return known.sensors.get(name) ?? { name };
}

/** A number as it is, and anything else as its label, which is how the history spells it. */
export function currentValue({ value, label }) {
  return typeof value === "number" || value == null ? value : (label ?? value);
}

/** A device of one sensor, of the same name, is no group worth a view. */
export function deviceOf(sensor) {
  return sensor.device && sensor.device !== sensor.name ? sensor.device : null;
}

/** Sensors by room, or by device where no room is known: [{ kind, name, sensors }]. */
export function placesOf(sensors) {
  const places = new Map();
  for (const sensor of [...sensors].sort((one, other) => inNaturalOrder(titleOf(one), titleOf(other)))) {
    const kind = sensor.room ? "room" : deviceOf(sensor) && "device";
    const name = kind ? sensor[kind] : NO_PLACE;
    const key = `${kind}/${name}`;
    if (!places.has(key)) places.set(key, { kind, name, sensors: [] });
    places.get(key).sensors.push(sensor);
  }
  return [...places.values()].sort(
    (one, other) => !one.kind - !other.kind || inNaturalOrder(one.name, other.name),
  );
}

export function searchTerms() {
  return known.search
    .split(",")
    .map((term) => term.trim())
    .filter(Boolean);
}

/** Commas part alternatives. The words of one must all match; if no sensor has them all, any will do. */
export function foundSensors() {
  const everyone = known.present.sensors;
  if (!searchTerms().length) return everyone;
  const texts = everyone.map((each) =>
    [each.name, each.title, each.room, each.device].join(" ").toLowerCase(),
  );
  const tests = searchTerms().map((term) => {
    const parts = term.toLowerCase().split(/\s+/);
    const hasAll = (text) => parts.every((part) => text.includes(part));
    return texts.some(hasAll) ? hasAll : (text) => parts.some((part) => text.includes(part));
  });
  return everyone.filter((_, at) => tests.some((test) => test(texts[at])));
}

/** A test for findings. A search that names no sensor looks in their sentences instead. */
export function concerning(sensors) {
  const names = new Set(sensors.map((sensor) => sensor.name));
  const places = new Set(sensors.flatMap((sensor) => [sensor.room, sensor.device]));
  return (finding) =>
    finding.sensors.some((name) => names.has(name)) || finding.rooms?.some((room) => places.has(room));
}

export function passesSearch() {
  const terms = searchTerms().map((term) => term.toLowerCase());
  if (!terms.length) return () => true;
  const sensors = foundSensors();
  return sensors.length
    ? concerning(sensors)
    : (finding) => terms.some((term) => finding.sentence.toLowerCase().includes(term));
}

/** The address of a view. The search goes along. */
export function linkTo(view, name, search = known.search) {
  const path = name === undefined ? view : `${view}/${encodeURIComponent(name)}`;
  return `#/${path}${search ? `?q=${encodeURIComponent(search)}` : ""}`;
}
