// Explore: what goes with a state or a stretch of time, as `why` finds it, and the itemset query.
import { NO_TIME, address, changeAddress, goTo, linkTo } from "../address.js";
import { button, card, chip, element, quiet, whenStill, withCode } from "../dom.js";
import { answerTo, source } from "../source.js";
import { COSTLY_SECONDS, foundSensors, present, searchTerms, sensorNamed } from "../state.js";
import { Timeline, periodAround } from "../timeline.js";
import { DAY, dateAndTime, labelText, lengthOfTime, numberText } from "../words.js";
import { foldedList, linkRow, whenAnswered } from "./lists.js";
import { stateChips, timelineOfAll } from "./places.js";

const MOST_MARK_LANES = 5;
const MINER_TIMEOUT = 10;
const TOP = 50;
const MOST_SENSORS_ASKED = 100;

/** The sensor of an item, and its state in words. */
function partsOf(item) {
  // A name may hold an equals sign too.
  const owner = present.sensors.find(({ name }) => item.startsWith(`${name}=`));
  const sensor = owner ?? sensorNamed(item.split("=")[0]);
  return { sensor, words: `${sensor.title}: ${labelText(item.slice(sensor.name.length + 1), sensor)}` };
}

export function exploreView() {
  const onSelect = ({ from, to }) => goTo(linkTo("during", `${Math.floor(from)}-${Math.ceil(to)}`, NO_TIME));
  const onTap = async (at, name) => {
    const then = await source.ask("sensors", { at }).catch(() => null);
    const label = then?.sensors.find((row) => row.name === name)?.label;
    if (label != null) goTo(linkTo("while", `${name}=${label}`));
  };
  return [
    element(
      "div",
      element("h1", "What goes with what?"),
      quiet("Tap a state to see what goes with it. Or drag across a chart, to see what was different then."),
      element(
        "div.buttons",
        present.sensors.length > 0 &&
          button("Ask about the period shown", () => onSelect(new Timeline([]).range)),
        element("a.button", { href: linkTo("miner") }, "Itemset query"),
      ),
    ),
    timelineOfAll({ onTap, onSelect }, (sensor) => ({ extra: stateChips(sensor) })),
  ];
}

/** A reply of `why`. Each sentence leads to its first sensor, over the timeline's period. */
export function marksList({ marks, note, compared }, timeline) {
  const row = (mark) => linkRow(timeline.linkTo("sensor", mark.sensors[0]), mark.sentence);
  return [
    foldedList("marks", marks, row),
    quiet(note && withCode(note)),
    marks.length > 0 && quiet(compared),
  ];
}

function whyView(heading, params, subjects, settings) {
  const answer = answerTo("why", params, COSTLY_SECONDS);
  const conditions = (answer.result?.marks ?? []).flatMap((mark) => mark.conditions);
  const names = [...new Set([...subjects, ...conditions.map((each) => each.sensor)])];
  const lanes = names.slice(0, MOST_MARK_LANES).map((name) => {
    const { below, above } = conditions.find((each) => each.sensor === name) ?? {};
    return { name, thresholds: [below, above].filter((value) => value != null) };
  });
  const timeline = new Timeline(lanes, settings);
  return [
    element("h1", heading),
    element(
      "section.card",
      { id: "why" },
      whenAnswered(answer, (reply) => marksList(reply, timeline)),
    ),
    lanes.length > 0 && timeline.node,
  ];
}

export function whileView() {
  const { sensor, words } = partsOf(address.name ?? "");
  return whyView(words, { item: address.name }, sensor.unlisted ? [] : [sensor.name], {
    period: { last: DAY },
  });
}

export function duringView() {
  const [since, until] = (address.name ?? "").split("-").map(Number);
  if (!(since < until && until < present.end + DAY)) return quiet("That is not a stretch of time.");
  return whyView(`${lengthOfTime(until - since)} from ${dateAndTime(since)}`, { since, until }, [], {
    period: periodAround(since, until),
    marked: { from: since, to: until, colour: "changed", words: "The time asked about" },
  });
}

function minerParams({ support, where = "" }) {
  const sensors = searchTerms().length ? foundSensors().slice(0, MOST_SENSORS_ASKED) : [];
  const anyOfThem = sensors
    .map((sensor) => `has(${JSON.stringify(`${sensor.name.replace(/[[*?]/g, "[$&]")}=*`)})`)
    .join(" or ");
  const constraint = where.trim() && anyOfThem ? `(${where}) and (${anyOfThem})` : where.trim() || anyOfThem;
  const amount = support ? { min_support: Number(support) / 100 } : { top: TOP };
  const first_look = !support && !where.trim();
  return { ...amount, where: constraint || null, first_look, kind: "closed", timeout: MINER_TIMEOUT };
}

function itemsetRows({ itemsets, total, window, complete, note }) {
  const itemChip = (item) => chip(linkTo("while", item), partsOf(item).words);
  const share = (count) => element("b", `${numberText((100 * count) / window.transactions)}%`);
  const row = ({ items, count }) =>
    element("li.row", element("span.chips", items.map(itemChip)), share(count));
  if (!itemsets.length) return quiet(note || "Nothing was found.");
  const found =
    address.support && `${complete ? "" : "At least "}${BigInt(total).toLocaleString("en-GB")} found.`;
  return [quiet(`${found || ""} The commonest come first.`), element("ul", itemsets.map(row))];
}

const askMinerSoon = whenStill(300, () => {
  const [support, where] = ["support", "where"].map((id) => document.getElementById(id)?.value);
  if (address.view === "miner") changeAddress({ support, where });
});

export function minerView() {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false", oninput: askMinerSoon };
  const field = (id, label, settings) =>
    element("label", label, element("input", { id, value: address[id] ?? "", ...plain, ...settings }));
  const percentage = { type: "number", min: 0, max: 100, step: "any", placeholder: "any" };
  const answer = answerTo("mine", minerParams(address), COSTLY_SECONDS);
  return card(
    "miner",
    "What is true together",
    quiet("Each row is a set of states, with the share of the time for which they were all true together."),
    element(
      "div.question",
      field("support", "True at least this % of the time", percentage),
      field("where", "Constraint", { placeholder: 'has("*door*") and size <= 3' }),
    ),
    element(
      "div",
      { id: "itemsets", role: "status" },
      answer.error ? element("pre.warning", answer.error.message) : whenAnswered(answer, itemsetRows),
    ),
  );
}
