// The lists of findings that the overview and each place's view share.
import { button, element, fill, quiet } from "../dom.js";
import { healthBadge } from "../lane.js";
import { source } from "../source.js";
import { UNWELL, allAlerts, known, linkTo } from "../state.js";
import { counted, dateAndTime, lengthOfTime, titleOf } from "../words.js";

const SHOWN_AT_FIRST = 5;
const unfolded = new Set(); // the lists that the reader has asked to see whole
const ALERT_KINDS = {
  unusual: "Unusual",
  too_long: "Too long",
  missed: "Missed",
  quiet: "Quiet",
  silent: "Silent",
  offline: "Offline",
  stuck: "Stuck",
  flapping: "Flapping",
  battery: "Battery",
};
const HABIT_KINDS = { follows: "One thing follows another", routine: "Routine", duration: "Usual length" };

/** The line under a finding's sentence. */
export function detailOf(finding) {
  const { section, kind, since, cleared } = finding;
  if (section === "alerts") {
    const when = cleared
      ? `${dateAndTime(since)}, for ${lengthOfTime(cleared - since)}`
      : `since ${dateAndTime(since)}`;
    return `${ALERT_KINDS[kind] ?? kind} · ${when}`;
  }
  if (section === "changes") return since ? `Since ${dateAndTime(since)}` : "";
  const { times = [], held = [] } = finding.evidence ?? {};
  const failed = held.lastIndexOf(false);
  const record =
    failed >= 0 ? `last failed ${dateAndTime(times[failed])}` : times.length && "held every time";
  return [HABIT_KINDS[kind] ?? "Rule", times[0] > 0 && record].filter(Boolean).join(" · ");
}

function findingRow(finding) {
  const link = element(
    "a.finding",
    { href: linkTo("finding", finding.id) },
    element("span", finding.sentence),
    element("small", detailOf(finding)),
  );
  return element("li", link);
}

function unwellRow(sensor) {
  const heard = sensor.last_seen && element("small", `Last heard ${dateAndTime(sensor.last_seen)}`);
  return element(
    "li",
    element(
      "a.finding",
      { href: linkTo("sensor", sensor.name) },
      element("span", titleOf(sensor), " ", healthBadge(sensor)),
      heard,
    ),
  );
}

function foldedList(name, rows, atFirst = SHOWN_AT_FIRST) {
  const holder = element("div");
  const unfold = () => {
    unfolded.add(name);
    show().querySelectorAll("a")[atFirst].focus({ preventScroll: true });
  };
  const show = () => {
    const whole = unfolded.has(name) || rows.length <= atFirst + 1;
    return fill(
      holder,
      element("ul", whole ? rows : rows.slice(0, atFirst)),
      !whole && button(`Show all ${rows.length}`, unfold),
    );
  };
  return show();
}

function card(name, heading, ...contents) {
  return element("section.card", { id: name }, element("h2", heading), contents);
}

/** What needs attention among these sensors. `about` is how to call them, if they are not all. */
export function attentionCard(passes, sensors, about = "") {
  const open = allAlerts().filter((alert) => !alert.cleared && passes(alert));
  const told = new Set(open.flatMap((alert) => alert.sensors));
  const unwell = sensors.filter((sensor) => UNWELL.includes(sensor.health) && !told.has(sensor.name));
  const warnings = about ? [] : known.present.warnings.map((warning) => element("li.warning", warning));
  const rows = [...warnings, ...open.map(findingRow), ...unwell.map(unwellRow)];
  const learning = about ? [] : known.present.alerts.learning.map(quiet);
  const calm = known.present.sensors.length
    ? `All is well${about}`
    : source.live
      ? "No sensor has been heard yet"
      : "This data has no sensors";
  const made = rows.length
    ? card(
        "attention",
        `${counted(rows.length, "thing")} ${rows.length === 1 ? "needs" : "need"} attention`,
        foldedList("attention", rows),
        learning,
      )
    : card(
        "attention",
        calm,
        quiet(
          `No alert is open, and ${counted(sensors.length, "sensor")} ${sensors.length === 1 ? "shows" : "show"} no fault.`,
        ),
        learning,
      );
  made.classList.add(rows.length ? "bad" : "good");
  return made;
}

/** The engine names its parameters in backquotes, and the page has no such thing to offer. */
export function withoutAdvice(note) {
  return note
    ?.split(/(?<=\.) /)
    .filter((sentence) => !sentence.includes("`"))
    .join(" ");
}

function sectionCard(name, heading, passes, narrowed) {
  const section = known.sections[name];
  if (!section) return card(name, heading, element("p.quiet.waiting", "Looking…"));
  const findings = section.findings.filter(passes);
  const unlisted = section.total - section.findings.length;
  const notes = [
    !findings.length && section.findings.length && `Nothing here concerns ${narrowed}.`,
    (!section.findings.length || !section.complete) && (withoutAdvice(section.note) || "None was found."),
    unlisted > 0 && `Only the ${section.findings.length} strongest of all were looked through.`,
  ];
  const title = section.period ? `${heading} in ${section.period}` : heading;
  return card(
    name,
    title,
    findings.length > 0 && foldedList(name, findings.map(findingRow)),
    notes.map(quiet),
  );
}

export function findingCards(passes, narrowed) {
  const past = allAlerts().filter((alert) => alert.cleared && passes(alert));
  return [
    sectionCard("changes", "What changed", passes, narrowed),
    sectionCard("habits", "Habits", passes, narrowed),
    sectionCard("rules", "What goes together", passes, narrowed),
    past.length > 0 && card("past", "Earlier alerts", foldedList("past", past.map(findingRow))),
  ];
}

/** A part of a view that is built again when the data changes, unless that would change nothing. */
export function livePart(build) {
  const node = element("div.stack");
  const update = () => {
    const fresh = element("div.stack", build());
    if (fresh.isEqualNode(node)) return;
    const focused = node.contains(document.activeElement) && document.activeElement.getAttribute("href");
    fill(node, [...fresh.childNodes]);
    [...node.querySelectorAll("a")]
      .find((link) => link.getAttribute("href") === focused)
      ?.focus({ preventScroll: true });
  };
  update();
  return { node, update };
}
