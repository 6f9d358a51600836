// Sensors as a list and as a timeline, and the views of one room, device or sensor.
import { linkTo } from "../address.js";
import { card, chip, element, quiet } from "../dom.js";
import { answerTo, source } from "../source.js";
import {
  SEARCH_SECONDS,
  SECTIONS,
  concerning,
  currentValue,
  foundSensors,
  placesOf,
  present,
  siblingsOf,
} from "../state.js";
import { Timeline } from "../timeline.js";
import { counted, dateAndTime, inNaturalOrder, labelText, valueText } from "../words.js";
import { muteCard } from "./actions.js";
import {
  earlierAlertsCard,
  priorityTag,
  sectionCard,
  unmonitoredCard,
  verdictCard,
  whenAnswered,
} from "./lists.js";

const MOST_PLACE_CHIPS = 8;
const MOST_STATE_CHIPS = 6;
const MONITORING_TAGS = { learning: "learning", off: "not monitored" };

function noSensors() {
  return quiet(present.sensors.length ? "No sensor matches the search." : "There are no sensors yet.");
}

function placeHeading({ kind, name }) {
  return element("h2", kind ? element("a", { href: linkTo(kind, name) }, name) : name);
}

function openAlertOn(sensor) {
  return present.verdict.open.find((alert) => sensor.alerts?.includes(alert.id));
}

export function sensorRow(sensor) {
  const alert = openAlertOn(sensor);
  const note = sensor.health === "ok" ? MONITORING_TAGS[sensor.monitoring] : sensor.health;
  const tags = [alert && priorityTag(alert), " ", note && element("span.tag.note", note)];
  const [name, value] = [element("span", sensor.title, " ", tags), valueText(currentValue(sensor), sensor)];
  return element("li", element("a.row", { href: linkTo("sensor", sensor.name) }, name, element("b", value)));
}

/** Places with an open alert come first. */
export function sensorsView() {
  const hasAlert = (place) => place.sensors.some(openAlertOn);
  const places = placesOf(foundSensors()).sort((one, other) => hasAlert(other) - hasAlert(one));
  const placeCard = (place) =>
    element("section.card", placeHeading(place), element("ul", place.sensors.map(sensorRow)));
  const { overall } = present.verdict;
  return [
    overall && overall.state !== "well" && quiet(overall.sentence),
    places.length ? element("div.grid", places.map(placeCard)) : noSensors(),
  ];
}

/** Every sensor that the search finds, under its place. `laneOf` may add to a sensor's lane. */
export function timelineOfAll(settings, laneOf = () => ({})) {
  const rows = placesOf(foundSensors()).flatMap((place) => [
    placeHeading(place),
    ...place.sensors.map((sensor) => ({ name: sensor.name, ...laneOf(sensor) })),
  ]);
  return rows.length && present.end ? new Timeline(rows, settings).node : noSensors();
}

/** Links to the rooms of these sensors, or else to their devices, less the one that is being looked at. */
export function placeChips(sensors, except) {
  const placeOf = (sensor) =>
    sensor.room && sensor.room !== except
      ? [sensor.room, "room"]
      : [siblingsOf(sensor).length && sensor.device, "device"];
  const places = [...new Map(sensors.map(placeOf))].filter(([name]) => name && name !== except);
  return places.slice(0, MOST_PLACE_CHIPS).map(([name, kind]) => chip(linkTo(kind, name), name));
}

/** Links that ask what goes with each of a sensor's commonest states. */
export function stateChips(sensor) {
  const items = answerTo("items", {}, SEARCH_SECONDS).result?.items ?? [];
  const own = items.filter((item) => item.name.startsWith(`${sensor.name}=`));
  const rank = ({ attributes }) => attributes.low ?? -Number.MAX_VALUE;
  const states = own
    .slice(0, MOST_STATE_CHIPS)
    .sort((a, b) => rank(a) - rank(b) || inNaturalOrder(a.name, b.name));
  const labelOf = (item) => labelText(item.slice(sensor.name.length + 1), sensor);
  const chips = states.map(({ name }) => chip(linkTo("while", name), labelOf(name)));
  return chips.length > 0 && element("span.chips", chips);
}

function sensorFacts(sensor) {
  const heard = source.live && sensor.last_seen && `Last heard ${dateAndTime(sensor.last_seen)}.`;
  const facts = [sensor.monitoring_note, heard, sensor.note, `Its name in queries is ${sensor.name}.`];
  return facts.filter(Boolean).join(" ");
}

/** `kind` is "room", "device" or "sensor". The search does not narrow it, lest that hide trouble. */
export function placeView(kind, name) {
  const members = present.sensors.filter((sensor) => sensor[kind === "sensor" ? "name" : kind] === name);
  if (!members.length) return quiet(`There is no ${kind} of that name.`);
  const [first, passes] = [members[0], concerning(members)];
  const lanes = placesOf(members)
    .flatMap((place) => place.sensors)
    .map((sensor) => ({ name: sensor.name, tall: members.length === 1 }));
  const verdict = answerTo("verdict", { sensors: members.map((sensor) => sensor.name) });
  const states = kind === "sensor" && source.live && stateChips(first);
  const facts =
    kind === "sensor" ? sensorFacts(first) : `A ${kind} with ${counted(members.length, "sensor")}.`;
  return [
    element(
      "div",
      element("h1", kind === "sensor" ? first.title : name),
      element("div.chips", quiet(facts), placeChips(members, name)),
    ),
    element("div.stack", whenAnswered(verdict, verdictCard)),
    present.end > 0 && new Timeline(lanes).node,
    states && card("states", "What goes with each of its states?", states),
    kind !== "sensor" && unmonitoredCard(members),
    earlierAlertsCard(passes),
    SECTIONS.map((section) => sectionCard(section, passes, true)),
    kind === "sensor" && muteCard(name, "Hide its alerts, habits and rules"),
  ];
}
