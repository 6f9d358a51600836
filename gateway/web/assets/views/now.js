// The first view: the verdict, the digest and what is not monitored, then changes, habits and rules.
import { address, linkTo } from "../address.js";
import { card, chip, element, quiet, withCode } from "../dom.js";
import { source } from "../source.js";
import { foundSensors, passesSearch, placesOf, present, searchTerms } from "../state.js";
import { counted, dateAndTime } from "../words.js";
import { mutedCard } from "./actions.js";
import {
  earlierAlertsCard,
  findingRow,
  foldedList,
  sectionCard,
  unmonitoredCard,
  verdictCard,
} from "./lists.js";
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
  const nothing = `No sensor matches “${address.q.trim()}”`;
  if (!sensors.length) return card("matches", nothing, quiet("The sentences were searched instead."));
  const places = placesOf(sensors).filter((place) => place.kind);
  const chips = element(
    "div.chips",
    places.slice(0, MOST_CHIPS).map(({ kind, name }) => chip(linkTo(kind, name), name)),
    chip(linkTo("timeline"), `Timeline of ${counted(sensors.length, "sensor")}`),
  );
  return card("matches", "Matches", chips, foldedList("matches", sensors, sensorRow));
}

function startingCard() {
  if (!present.next_step) return null;
  const sources = present.sources.map((line) => element("li.line", line));
  const next = element("p.next", withCode(present.next_step));
  return card("starting", "Getting started", element("ul", sources), next);
}

function quotedAlert(line) {
  return present.alerts.find((alert) => line.includes(alert.sentence));
}

function digestCard() {
  const row = (line) => {
    const alert = quotedAlert(line);
    return alert ? findingRow({ ...alert, sentence: line }) : element("li.line", line);
  };
  const lines = element("ul", present.digest.map(row));
  return present.digest.length > 0 && card("digest", "In short", lines, present.learning.map(quiet));
}

/** A search narrows the findings, but never the verdict, so that it cannot hide trouble. */
export function nowView() {
  const [searching, passes] = [searchTerms().length > 0, passesSearch()];
  const warnings = present.warnings.map((warning) => element("p.warning", warning));
  const isEmpty = source.live && !present.sensors.length;
  const inDigest = searching ? [] : present.digest.map(quotedAlert);
  // "Getting started" already says why a new gateway has found nothing.
  const section = (name) => !isEmpty && sectionCard(name, passes, searching || present.next_step);
  const lately = [
    !searching && !isEmpty && digestCard(),
    mutedCard(),
    !searching && unmonitoredCard(present.sensors),
    section("changes"),
    earlierAlertsCard((alert) => passes(alert) && !inDigest.includes(alert)),
  ];
  const columns = [lately, [section("habits"), section("rules")]].map((cards) => element("div.stack", cards));
  return [
    narrowingNotice(),
    searching && matchesCard(),
    verdictCard(present.verdict, warnings),
    startingCard(),
    element("div.columns", columns),
  ];
}
