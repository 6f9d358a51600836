// Sensors as a list and as a timeline, and the views of one room, device or sensor.
import { element, quiet } from "../dom.js";
import { healthBadge } from "../lane.js";
import {
  UNWELL,
  concerning,
  currentValue,
  deviceOf,
  foundSensors,
  known,
  linkTo,
  placesOf,
} from "../state.js";
import { Timeline } from "../timeline.js";
import { counted, dateAndTime, titleOf, valueText } from "../words.js";
import { actionsCard } from "./actions.js";
import { attentionCard, findingCards, livePart } from "./lists.js";

const NONE_FOUND = "No sensor matches the search.";

function placeHeading({ kind, name }) {
  return element("h2", kind ? element("a", { href: linkTo(kind, name) }, name) : name);
}

function sensorRow(sensor) {
  const link = element(
    "a.row",
    { href: linkTo("sensor", sensor.name) },
    element("span", titleOf(sensor), " ", healthBadge(sensor)),
    element("b", valueText(currentValue(sensor), sensor)),
  );
  return element("li", link);
}

export function sensorsView() {
  return livePart(() => {
    const sensors = foundSensors();
    const troubled = (place) => place.sensors.some((sensor) => UNWELL.includes(sensor.health));
    const places = placesOf(sensors).sort((one, other) => troubled(other) - troubled(one));
    const unwell = sensors.filter((sensor) => UNWELL.includes(sensor.health)).length;
    return [
      quiet(
        sensors.length
          ? `${counted(sensors.length, "sensor")}. ${unwell ? `Trouble with ${unwell} of them, which come first.` : "None is in trouble."}`
          : NONE_FOUND,
      ),
      element(
        "div.grid",
        places.map((place) =>
          element("section.card", placeHeading(place), element("ul", place.sensors.map(sensorRow))),
        ),
      ),
    ];
  });
}

export function timelineView() {
  const rows = placesOf(foundSensors()).flatMap((place) => [
    placeHeading(place),
    ...place.sensors.map((sensor) => sensor.name),
  ]);
  return rows.length ? new Timeline(rows) : { node: quiet(NONE_FOUND) };
}

/** Links to the rooms and devices of these sensors, less the one that is being looked at. */
export function placeChips(sensors, except) {
  const places = sensors.flatMap((sensor) => [
    ["room", sensor.room],
    ["device", deviceOf(sensor)],
  ]);
  const distinct = new Map(
    places.filter(([, name]) => name && name !== except).map(([kind, name]) => [name, kind]),
  );
  return element(
    "div.chips",
    [...distinct].map(([name, kind]) => element("a.chip", { href: linkTo(kind, name) }, name)),
  );
}

function sensorFacts(sensor) {
  const heard = sensor.last_seen && `Last heard ${dateAndTime(sensor.last_seen)}.`;
  return [
    sensor.title && `Its name in queries is ${sensor.name}.`,
    heard,
    sensor.live === false && "It is known only from an import.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** `kind` is "room", "device" or "sensor". */
export function placeView(kind, name) {
  const members = () =>
    known.present.sensors.filter((sensor) => sensor[kind === "sensor" ? "name" : kind] === name);
  const sensors = placesOf(members()).flatMap((place) => place.sensors);
  if (!sensors.length) return { node: quiet(`There is no ${kind} of that name.`) };
  const searched = new Set(foundSensors());
  const shown = sensors.some((sensor) => searched.has(sensor))
    ? sensors.filter((sensor) => searched.has(sensor))
    : sensors;
  const timeline = new Timeline(shown.map((sensor) => sensor.name));
  timeline.node.classList.toggle("single", shown.length === 1);
  const passes = concerning(shown);
  const attention = livePart(() => attentionCard(passes, members(), " here"));
  const findings = livePart(() => findingCards(passes, `this ${kind}`));
  const heading = kind === "sensor" ? titleOf(sensors[0]) : name;
  const about =
    kind === "sensor"
      ? sensorFacts(sensors[0])
      : `A ${kind} with ${counted(sensors.length, "sensor")}${shown.length < sensors.length ? `, of which the search shows ${shown.length}` : ""}.`;
  return {
    node: element(
      "div.stack",
      element("div", element("h1", heading), quiet(about), placeChips(sensors, name)),
      attention.node,
      timeline.node,
      findings.node,
      kind === "sensor" && actionsCard(name),
    ),
    update: () => [attention, timeline, findings].forEach((part) => part.update()),
    close: () => timeline.close(),
  };
}
