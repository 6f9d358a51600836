// What the page knows of the sensors and the findings, and the search that narrows them.
import { address } from "./address.js";
import { answerTo } from "./source.js";
import { inNaturalOrder, useOffsets } from "./words.js";

export const SECTIONS = ["changes", "habits", "rules"];
// How long an answer stays fresh. Nothing keeps those of `why` and `mine`, so each costs the daemon a search.
export const [SEARCH_SECONDS, COSTLY_SECONDS] = [20, 300];
const NO_PLACE = "Other sensors";

/** How things stand: `Present` in facts.py. */
export let present = null;
let sensorsByName = new Map();

export function usePresent(newest) {
  if (newest === present) return;
  present = newest;
  sensorsByName = new Map(present.sensors.map((sensor) => [sensor.name, sensor]));
  useOffsets(present.offsets);
}

export function sensorNamed(name) {
  // A battery, or the clock in an item, is not listed.
  const spaced = name.replace(/[._/]+/g, " ").replace(/^./, (first) => first.toUpperCase());
  const title = Object.hasOwn(present.unlisted_titles, name) ? present.unlisted_titles[name] : spaced;
  return sensorsByName.get(name) ?? { name, title, unlisted: true };
}

/** The answer with a section's `findings`. A change has no id, so it is named by what it is about. */
export function sectionNamed(section) {
  const answer = answerTo(section, {}, SEARCH_SECONDS);
  const described = (finding) => ({
    ...finding,
    section,
    id: finding.id ?? `${finding.kind}:${finding.sensors}:${finding.items}`,
    repeats: finding.repeats?.map(described) ?? [],
  });
  return { ...answer, findings: answer.result?.[section].map(described) ?? [] };
}

/** A number as it is, and anything else as its label, which is how the history spells it. */
export function currentValue({ value, label }) {
  return typeof value === "number" || value == null ? value : (label ?? value);
}

/** The other sensors of its device. */
export function siblingsOf(sensor) {
  return present.sensors.filter(
    (other) => other !== sensor && other.device && other.device === sensor.device,
  );
}

/** Sensors by room, or by device where no room is known: [{ kind, name, sensors }]. */
export function placesOf(sensors) {
  const places = new Map();
  for (const sensor of [...sensors].sort((one, other) => inNaturalOrder(one.title, other.title))) {
    const kind = sensor.room ? "room" : sensor.device && "device";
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
  return address.q
    .toLowerCase()
    .split(",")
    .map((term) => term.trim())
    .filter(Boolean);
}

/** Commas separate alternatives, and all the words of one must match. */
export function foundSensors() {
  const alternatives = searchTerms().map((term) => term.split(/\s+/));
  const matches = ({ name, title, room, device }) => {
    const text = [name, title, room, device].join(" ").toLowerCase();
    return alternatives.some((words) => words.every((word) => text.includes(word)));
  };
  return alternatives.length ? present.sensors.filter(matches) : present.sensors;
}

/** A test of whether a finding is about any of these sensors. */
export function concerning(sensors) {
  const names = new Set(sensors.map((sensor) => sensor.name));
  return (finding) => finding.sensors.some((name) => names.has(name));
}

/** A test of whether a finding matches the search. One that names no sensor looks in the sentences. */
export function passesSearch() {
  const [terms, sensors] = [searchTerms(), foundSensors()];
  if (!terms.length) return () => true;
  return sensors.length
    ? concerning(sensors)
    : (finding) => terms.some((term) => finding.sentence.toLowerCase().includes(term));
}
