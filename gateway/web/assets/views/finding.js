// One alert, change, habit or rule, with the readings behind it.
import { address, changeAddress } from "../address.js";
import { button, card, element, quiet } from "../dom.js";
import { answerTo, source } from "../source.js";
import {
  COSTLY_SECONDS,
  SEARCH_SECONDS,
  SECTIONS,
  present,
  sectionNamed,
  sensorNamed,
  siblingsOf,
} from "../state.js";
import { Timeline, periodAround } from "../timeline.js";
import { DAY, HOUR, MINUTE, counted, dateAndTime, numberText } from "../words.js";
import { alertActionsCard, automationCard, muteCard } from "./actions.js";
import { marksList } from "./explore.js";
import { detailOf, findingRow, findingsThat, foldedList, whenAnswered } from "./lists.js";
import { placeChips } from "./places.js";

const MOST_LANES = 6;
const MOST_PEERS = 3;
const MOST_SIBLINGS = 2;
const OCCASIONS_SHOWN = 30; // at first, since more run together on a phone
const MOST_OCCASIONS_LISTED = 6;
const HABITS_AT_FIRST = 1;
// How much is shown of what came before, where the usual days would be too little or too much.
const LOAD_CONTEXT = innerWidth < 600 ? DAY : 2 * DAY; // on a phone, more runs would merge
const CHANGE_CONTEXT = 4 * LOAD_CONTEXT;
const ALERT_CONTEXT = {
  drift: 28 * DAY,
  battery: 28 * DAY,
  stopped: LOAD_CONTEXT,
  running: LOAD_CONTEXT,
  too_long: DAY / 2,
  missed: DAY / 2,
  flapping: HOUR,
};
const THRESHOLD_WORDS = { limit: "Your limit", stopped: "Running above", running: "Running above" };

function findingHead(finding, names) {
  const detail = element("div.chips", quiet(detailOf(finding)), placeChips(names.map(sensorNamed)));
  return element("div", element("h1.sentence", finding.sentence), detail);
}

/** Evidence with both edges is a band, and with one it is a threshold. */
function expectationOf(entry, kind) {
  if (entry.low && entry.high) return { band: entry };
  const edge = (entry.low ?? entry.high)?.at(-1);
  return edge == null ? {} : { thresholds: [edge], thresholdWords: THRESHOLD_WORDS[kind] };
}

function laneOf(name, entry, alert) {
  if (!entry) return { name };
  const until = Math.max(entry.times?.at(-1) ?? 0, alert.cleared ?? present.end);
  const sensor = { ...sensorNamed(name), unit: entry.unit };
  // A meter is judged by its rate, which the history does not hold.
  const series =
    sensor.role === "total" ? { ...entry, until, asked: { from: entry.times[0], to: until } } : null;
  return { name, sensor, series, ...expectationOf({ ...entry, until }, alert.kind) };
}

/** What the first sensor was compared with shares its chart, if it has the same unit. Its siblings follow. */
function alertLanes(alert, evidence) {
  const entryOf = (name) => evidence.find((each) => each.sensor === name);
  const names = alert.sensors.slice(0, MOST_LANES);
  const [first, ...rest] = names.map((name) => laneOf(name, entryOf(name), alert));
  const { compared_with = [], unit } = entryOf(first.name) ?? {};
  const alike = first.series ? [] : compared_with.filter((name) => entryOf(name)?.unit === unit);
  const siblings = siblingsOf(sensorNamed(first.name)).slice(0, MOST_SIBLINGS);
  const context = new Set([...evidence.map((each) => each.sensor), ...siblings.map((each) => each.name)]);
  const unshown = [...context].filter((name) => !names.includes(name) && !alike.includes(name));
  const others = alike.slice(0, MOST_PEERS);
  return [{ ...first, tall: true, others }, ...rest, ...unshown.map((name) => ({ name }))];
}

function alertView(id) {
  const listed = [...present.verdict.open, ...present.alerts].find((each) => each.id === id);
  const answer = answerTo("alerts", { id }, SEARCH_SECONDS);
  // The list is newer, but leaves out what is muted.
  const alert = listed ?? (source.live && answer.result?.alerts[0]);
  if (!alert) return whenAnswered(answer, () => quiet("This alert is not in the report."));
  // One about a source that is out of reach has no readings to show.
  if (!alert.sensors.length) return [findingHead(alert, []), alertActionsCard(alert)];
  const evidence = answer.result?.alerts[0].evidence ?? [];
  const timeline = new Timeline(alertLanes(alert, evidence), {
    period: periodAround(alert.since, alert.cleared, ALERT_CONTEXT[alert.kind]),
    at: alert.raised,
    atWords: "when raised",
    marked: { from: alert.since, to: alert.cleared, colour: "trouble", words: "The time of the alert" },
    occasions: evidence[0]?.occasions,
  });
  const unshown = alert.sensors.length - MOST_LANES;
  const powered = present.sensors.filter((sensor) => sensor.alerts.includes(id)); // by a battery that is low
  const usual = findingsThat(sectionNamed("habits"), (habit) => habit.sensors.at(-1) === alert.sensors[0]);
  const why = whenAnswered(answerTo("why", { id }, COSTLY_SECONDS), (reply) => marksList(reply, timeline));
  return [
    findingHead(alert, [...alert.sensors, ...powered.map((sensor) => sensor.name)]),
    timeline.node,
    unshown > 0 && quiet(`It is also about ${counted(unshown, "more sensor")}.`),
    usual.length > 0 &&
      card("usual", "What is usual", foldedList("usual", usual, findingRow, HABITS_AT_FIRST)),
    card("why", "What was different then", why),
    alertActionsCard(alert),
  ];
}

/** Buttons that zoom to the latest times that it held, or that it failed. */
function occasionButtons(finding, held) {
  const total = held ? finding.held : finding.occasions - finding.held;
  const times = finding.evidence.times.filter((_, at) => finding.evidence.held[at] === held);
  const around = Math.max(3 * (finding.within ?? finding.usual ?? 20 * MINUTE), MINUTE);
  const zoomTo = (time) => () => {
    // A report rounds its times to a tenth of a second, so the moment must lie just after the change.
    const at = Math.ceil(10 * time + 0.5) / 10;
    changeAddress({ from: Math.round(time - around), to: Math.round(time + around), last: null, at });
    document.getElementById("timeline").scrollIntoView({ block: "nearest" });
  };
  const latest = times.slice(-MOST_OCCASIONS_LISTED).reverse();
  const buttons = latest.map((time) => button(dateAndTime(time), zoomTo(time)));
  const areMore = latest.length > 0 && latest.length < total;
  const heading = `${held ? "Held" : "Failed"} ${counted(total, "time")}${areMore ? ", most recently" : ""}`;
  return total > 0 && [element("h2", heading), element("div.buttons", buttons)];
}

function occasionsCard(finding) {
  const { times, omitted } = finding.evidence;
  return element(
    "section.card",
    { id: "occasions" },
    [false, true].map((held) => occasionButtons(finding, held)),
    quiet(finding.held_means),
    omitted && quiet(`The chart marks the newest ${numberText(times.length)} occasions.`),
  );
}

/** A change, a habit or a rule. */
function patternView(finding) {
  const { id, section, kind, since, until, evidence, thresholds = [], repeats = [] } = finding;
  const names = [...new Set([...finding.sensors, finding.condition_sensor])].filter(Boolean);
  const levelsOf = (name) => thresholds.filter((each) => each.sensor === name).map((each) => each.value);
  const lanes = names.map((name) => ({ name, tall: names.length === 1, thresholds: levelsOf(name) }));
  const firstShown = evidence?.times.at(-OCCASIONS_SHOWN) ?? present.start;
  const timeline = new Timeline(lanes, {
    period: since
      ? periodAround(since, until, kind === "broken" ? LOAD_CONTEXT : CHANGE_CONTEXT)
      : { last: Math.max(present.end - firstShown, DAY) },
    marked: since && { from: since, to: until, colour: "changed", words: "The time of the change" },
    occasions: evidence,
  });
  const isAutomatable = section === "rules" || (section === "habits" && kind !== "duration");
  return [
    findingHead(finding, names),
    present.end
      ? [timeline.node, evidence && occasionsCard(finding)]
      : quiet("This data has no times to show."),
    repeats.length > 0 && card("repeats", "Likewise", foldedList("repeats", repeats, findingRow)),
    isAutomatable && automationCard(id),
    section !== "changes" && muteCard(id, "Hide it"),
  ];
}

export function findingView() {
  const id = address.name ?? "";
  if (id.startsWith("a-")) return alertView(id);
  const sections = SECTIONS.map(sectionNamed);
  const [finding] = sections.flatMap((section) => findingsThat(section, (each) => each.id === id));
  const mute = present.mutes.find((each) => each.target === id);
  if (finding || mute) return patternView(finding ?? { ...mute, id, until: null });
  const unanswered = sections.find((section) => !section.result || section.pending);
  return unanswered ? whenAnswered({ error: unanswered.error }) : quiet("This finding is no longer listed.");
}
