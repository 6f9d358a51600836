// The first view: the verdict, the digest and what is not monitored, then changes, habits and rules.
import { address, linkTo } from "../address.js";
import { card, element, quiet, withCode } from "../dom.js";
import { source } from "../source.js";
import { foundSensors, passesSearch, placesOf, present, searchTerms } from "../state.js";
import { counted, dateAndTime } from "../words.js";
import { mutedCard } from "./actions.js";
import { earlierAlertsCard, findingRow, foldedList, sectionCard, verdictCard } from "./lists.js";
import { sensorRow } from "./places.js";

const MOST_CHIPS = 12;

function narrowingNotice() {
  const { where, last, since, until } = source.narrowed ?? {};
  const period = present.end
    ? `${dateAndTime(present.start)} to ${dateAndTime(present.end)}`
    : "a part of the data";
  const limits = [
    where && `Its changes, habits and rules are only those that pass: ${where}. Others may exist.`,
    (last || since || until) && `It covers only ${period}.`,
  ].filter(Boolean);
  return limits.length > 0 && element("p.card.notice", `This report was narrowed. ${limits.join(" ")}`);
}

function matchesCard() {
  const sensors = foundSensors();
  if (!sensors.length)
    return card(
      "matches",
      `No sensor matches “${address.q.trim()}”`,
      quiet("The sentences were searched instead."),
    );
  const places = placesOf(sensors).filter((place) => place.kind);
  const chip = ({ kind, name }) => element("a.chip", { href: linkTo(kind, name) }, name);
  const all = element(
    "a.chip",
    { href: linkTo("timeline") },
    `Timeline of ${counted(sensors.length, "sensor")}`,
  );
  const chips = element("div.chips", places.slice(0, MOST_CHIPS).map(chip), all);
  return card("matches", "Matches", chips, foldedList("matches", sensors, sensorRow));
}

function startingCard() {
  const sources = element(
    "ul",
    present.sources.map((line) => element("li.line", line)),
  );
  return (
    present.next_step &&
    card("starting", "Getting started", sources, element("p.next", withCode(present.next_step)))
  );
}

function quotedAlert(line) {
  return present.alerts.find((alert) => line.includes(alert.sentence));
}

function digestCard() {
  const row = (line) => {
    const alert = quotedAlert(line);
    return alert ? findingRow({ ...alert, sentence: line }) : element("li.line", line);
  };
  return present.digest.length > 0 && card("digest", "In short", element("ul", present.digest.map(row)));
}

/** Sensors that are not monitored for the same reason share a row. */
function unmonitoredCard() {
  const unmonitored = present.sensors.filter((sensor) => sensor.monitoring !== "on");
  const row = (note) => {
    const sensors = unmonitored.filter((sensor) => sensor.monitoring_note === note);
    const chip = ({ name, title }) => element("a.chip", { href: linkTo("sensor", name) }, title);
    const more = sensors.length > MOST_CHIPS && element("a.chip", { href: linkTo("sensors") }, "and more…");
    return element(
      "li.reason",
      element("div.chips", sensors.slice(0, MOST_CHIPS).map(chip), more),
      quiet(note),
    );
  };
  const notes = [...new Set(unmonitored.map((sensor) => sensor.monitoring_note))];
  return notes.length > 0 && card("unmonitored", "Not monitored", foldedList("unmonitored", notes, row));
}

/** A search narrows the findings, but never the verdict, so that it cannot hide trouble. */
export function nowView() {
  const [searching, passes] = [searchTerms().length > 0, passesSearch()];
  const warnings = present.warnings.map((warning) => element("p.warning", warning));
  const isEmpty = source.live && !present.sensors.length;
  const inDigest = searching ? [] : present.digest.map(quotedAlert);
  const section = (name) => !isEmpty && sectionCard(name, passes, searching);
  const lately = [
    !searching && !isEmpty && digestCard(),
    !searching && present.end > 0 && unmonitoredCard(),
    section("changes"),
    earlierAlertsCard((alert) => passes(alert) && !inDigest.includes(alert)),
    mutedCard(),
  ];
  const columns = [lately, [section("habits"), section("rules")]].map((cards) => element("div.stack", cards));
  return [
    narrowingNotice(),
    searching && matchesCard(),
    verdictCard(present.verdict, [...warnings, ...present.learning.map(quiet)]),
    startingCard(),
    element("div.columns", columns),
  ];
}
