// One alert, change, habit or rule, with the readings behind it.
import { address, changeAddress } from "../address.js";
import { button, card, element, quiet } from "../dom.js";
import { answerTo, source } from "../source.js";
import { SEARCH_SECONDS, SECTIONS, present, sectionNamed, sensorNamed, siblingsOf } from "../state.js";
import { Timeline, periodAround } from "../timeline.js";
import { DAY, MINUTE, counted, dateAndTime, numberText } from "../words.js";
import { alertActionsCard, automationCard, muteCard } from "./actions.js";
import { marksList } from "./explore.js";
import { detailOf, findingRow, findingsThat, foldedList, whenAnswered } from "./lists.js";
import { placeChips } from "./places.js";

const MOST_LANES = 6;
const MOST_SIBLINGS = 2;
const OCCASIONS_SHOWN = 30; // at first, since more run together on a phone
const MOST_OCCASIONS_LISTED = 8;

function findingHead(finding, names) {
  const chips = placeChips(names.map(sensorNamed));
  return element("div", element("h1.sentence", finding.sentence), quiet(detailOf(finding)), chips);
}

/** What a sensor was compared with shares its chart, if it has the same unit. Its device's others follow. */
function alertLanes(alert, evidence) {
  const names = alert.sensors.slice(0, MOST_LANES);
  const lanes = names.map((name, at) => {
    const entry = evidence.find((each) => each.sensor === name);
    if (!entry) return { name, tall: at === 0 };
    const until = Math.max(entry.times?.at(-1) ?? 0, alert.cleared ?? present.end);
    const sensor = { ...sensorNamed(name), unit: entry.unit };
    const lane = { name, sensor, tall: at === 0, expected: { ...entry, until } };
    if (sensor.role === "total") {
      // A meter is judged by its rate, which the history does not hold.
      const series = { ...entry, until, asked: { from: entry.times[0], to: until } };
      return { ...lane, series };
    }
    const isAlike = (other) => other.unit === entry.unit && entry.compared_with.includes(other.sensor);
    return { ...lane, others: at === 0 ? evidence.filter(isAlike).map((other) => other.sensor) : [] };
  });
  const shown = [...names, ...(lanes[0]?.others ?? [])];
  const siblings = siblingsOf(sensorNamed(names[0])).slice(0, MOST_SIBLINGS);
  const context = new Set([...evidence.map((each) => each.sensor), ...siblings.map((each) => each.name)]);
  return [...lanes, ...[...context].filter((name) => !shown.includes(name)).map((name) => ({ name }))];
}

function alertView(id) {
  const listed = [...present.verdict.open, ...present.alerts].find((each) => each.id === id);
  const answer = answerTo("alerts", { id }, SEARCH_SECONDS);
  // The list is newer, but leaves out what is muted.
  const alert = listed ?? (source.live && answer.result?.alerts[0]);
  if (!alert) return whenAnswered(answer, () => quiet("This alert is not in the report."));
  const evidence = answer.result?.alerts[0].evidence ?? [];
  const timeline = new Timeline(alertLanes(alert, evidence), {
    period: periodAround(alert.since, alert.cleared, alert.kind),
    at: alert.raised,
    marked: { from: alert.since, to: alert.cleared, colour: "trouble", words: "The time of the alert" },
    occasions: evidence[0]?.occasions,
  });
  const isAboutSensors = alert.sensors.length > 0;
  const unshown = alert.sensors.length - MOST_LANES;
  const usual = findingsThat(sectionNamed("habits"), (habit) => habit.sensors.at(-1) === alert.sensors[0]);
  const why = () =>
    whenAnswered(answerTo("why", { id }, 15 * SEARCH_SECONDS), (reply) => marksList(reply, timeline));
  return [
    findingHead(alert, alert.sensors),
    isAboutSensors && timeline.node,
    unshown > 0 && quiet(`It is also about ${counted(unshown, "more sensor")}.`),
    isAboutSensors && card("why", "What else was different", why()),
    alertActionsCard(alert),
    usual.length > 0 && card("usual", "Its habits", foldedList("usual", usual, findingRow)),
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
  const heading = `${held ? "Held" : "Failed"} ${counted(total, "time")}`;
  return (
    total > 0 && [
      element("h2", latest.length && latest.length < total ? `${heading}, most recently` : heading),
      element(
        "div.buttons",
        latest.map((time) => button(dateAndTime(time), zoomTo(time))),
      ),
    ]
  );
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
    period: since ? periodAround(since, until, "change") : { last: Math.max(present.end - firstShown, DAY) },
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
