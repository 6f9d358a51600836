// The verdict and the lists of findings, which several views share.
import { NO_TIME, linkTo } from "../address.js";
import { button, card, chip, element, quiet, redraw } from "../dom.js";
import { present, sectionNamed, sensorNamed } from "../state.js";
import { clockTime, dateAndTime, longDate, numberText, valueText } from "../words.js";

const SHOWN_AT_FIRST = 4;
const MOST_OPEN_AT_FIRST = 6;
const MOST_UNMONITORED_CHIPS = 6;
const SECTION_HEADINGS = { changes: "What changed", habits: "Habits", rules: "What goes together" };
const VERDICT_HEADINGS = { trouble: "Needs attention", unsure: "Cannot tell", well: "No open alerts" };
const PRIORITY_WORDS = { high: "Urgent", normal: "Alert", low: "Minor" };
const MARK_WORDS = { normal: "you marked it as normal", confirmed: "you confirmed it" };
const UNHEARD = "It has no recent reading.";
const unfolded = new Set(); // the lists that the reader has asked to see whole

/** What `show` makes of an answer's result, or else what has become of the question. */
export function whenAnswered({ result, error }, show) {
  if (result) return show(result);
  return error ? element("p.warning", error.message) : element("p.quiet.waiting", "Looking…");
}

/** The things to show, and a button for the rest if there are more. */
function folded(name, things, atFirst) {
  if (unfolded.has(name) || things.length <= atFirst + 1) return [things];
  const unfold = () => unfolded.add(name) && redraw();
  return [things.slice(0, atFirst), button(`Show all ${things.length}`, unfold)];
}

export function foldedList(name, things, rowOf, atFirst = SHOWN_AT_FIRST) {
  const [shown, showAll] = folded(name, things, atFirst);
  const rows = shown.map((each) => rowOf(each));
  return [rows.length > 0 && element("ul", rows), showAll];
}

export function priorityTag(alert) {
  return !alert.cleared && element(`span.tag.${alert.priority}`, PRIORITY_WORDS[alert.priority]);
}

/** The line under a finding's sentence. */
export function detailOf(finding) {
  const { priority, raised, cleared, marked, muted, held, occasions, last_failed } = finding;
  if (priority) {
    const closing = cleared && longDate(cleared) === longDate(raised) ? clockTime : dateAndTime;
    const when = [`Raised ${dateAndTime(raised)}`, cleared && `closed ${closing(cleared)}`];
    // A sentence quotes the reading that raised the alert, which may be days old.
    const sensor = !cleared && present.verdict.overall && sensorNamed(finding.sensors[0] ?? "");
    const isTelling = typeof sensor?.value === "number" && sensor.role !== "total";
    const latest = isTelling && `latest ${valueText(sensor.value, sensor)}`;
    const notes = [...when, latest, MARK_WORDS[marked], muted && "muted"].filter(Boolean);
    return [priorityTag(finding), " ", notes.join(" · ")];
  }
  if (last_failed) return `Last failed ${dateAndTime(last_failed)}`;
  return held < occasions ? `Held on ${numberText(held)} of ${numberText(occasions)} occasions` : null;
}

export function linkRow(href, words, detail) {
  const link = element("a.finding", { href }, element("span", words), detail && element("small", detail));
  return element("li", link);
}

export function findingRow(finding) {
  return linkRow(linkTo("finding", finding.id, NO_TIME), finding.sentence, detailOf(finding));
}

/** The daemon's verdict, word for word. In trouble, it begins with the sentence of the gravest alert. */
export function verdictCard({ overall, open }, notes = []) {
  if (!overall) return notes.length > 0 && element("section.card", notes);
  const [gravest, ...others] = open;
  const rest = overall.sentence.replace(gravest?.sentence ?? "", "").trim();
  const isPlainlyWell = overall.state === "well" && !rest.includes(". ");
  return element(
    `section.card.verdict.${overall.state}.${gravest?.priority ?? "calm"}`,
    { id: "attention" },
    element("h2", isPlainlyWell ? rest.replace(/\.$/, "") : VERDICT_HEADINGS[overall.state]),
    gravest && element("ul.gravest", findingRow(gravest)),
    rest && !isPlainlyWell && element("p.rest", rest),
    foldedList("attention", others, findingRow, MOST_OPEN_AT_FIRST),
    notes,
  );
}

/** Of a finding that holds in several rooms, the one that passes, with that room's own figures. */
export function findingsThat(section, passes) {
  return section.findings.map((finding) => [finding, ...finding.repeats].find(passes)).filter(Boolean);
}

/** If `isOptional`, a section with nothing that passes is left out. */
export function sectionCard(name, passes, isOptional) {
  const section = sectionNamed(name);
  const findings = findingsThat(section, passes);
  if (isOptional && section.result?.complete && !findings.length) return null;
  const contents = ({ total, note, compared }) => [
    foldedList(name, findings, findingRow),
    quiet(note || (!findings.length && "None was found.")),
    total > section.findings.length && quiet(`Only the ${section.findings.length} strongest are listed.`),
    quiet(compared),
  ];
  return card(name, SECTION_HEADINGS[name], whenAnswered(section, contents));
}

/** Sensors that are not monitored for the same reason share a row. */
export function unmonitoredCard(sensors) {
  if (!present.verdict.overall || !present.end) return null;
  const unmonitored = sensors.filter((sensor) => sensor.monitoring !== "on" || sensor.unheard);
  const reasonOf = ({ unheard, monitoring, monitoring_note }) =>
    unheard && monitoring !== "off" ? UNHEARD : monitoring_note;
  const row = (reason) => {
    const alike = unmonitored.filter((sensor) => reasonOf(sensor) === reason);
    const [named, showAll] = folded(reason, alike, MOST_UNMONITORED_CHIPS);
    const chips = named.map(({ name, title }) => chip(linkTo("sensor", name), title));
    return element("li.reason", element("div.chips", chips, showAll), quiet(reason));
  };
  const reasons = [...new Set(unmonitored.map(reasonOf))].sort((a, b) => (b === UNHEARD) - (a === UNHEARD));
  return reasons.length > 0 && card("unmonitored", "Not monitored", foldedList("unmonitored", reasons, row));
}

export function earlierAlertsCard(passes) {
  const alerts = present.alerts.filter(passes);
  const heading = present.verdict.overall ? "Earlier alerts" : "Alerts in this period";
  return alerts.length > 0 && card("past", heading, foldedList("past", alerts, findingRow));
}
