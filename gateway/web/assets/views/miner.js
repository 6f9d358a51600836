// The miner: states that are often true together, by a support and a constraint.
import { element, fill, quiet, whenStill } from "../dom.js";
import { source } from "../source.js";
import { foundSensors, known, linkTo, searchTerms } from "../state.js";
import { numberText } from "../words.js";
import { withoutAdvice } from "./lists.js";

const MINER_TIMEOUT = 10;
const TOP = 50;
const MOST_SENSORS_ASKED = 100;
const asked = { support: "", where: "" }; // kept while the reader looks at other views

function minerParams() {
  const sensors = searchTerms().length ? foundSensors().slice(0, MOST_SENSORS_ASKED) : [];
  const anyOfThem = sensors
    .map((sensor) => `has(${JSON.stringify(`${sensor.name.replace(/[[*?]/g, "[$&]")}=*`)})`)
    .join(" or ");
  const where = [asked.where.trim(), anyOfThem]
    .filter(Boolean)
    .map((part, _, all) => (all.length > 1 ? `(${part})` : part))
    .join(" and ");
  const amount = asked.support ? { min_support: Number(asked.support) / 100 } : { top: TOP };
  const first_look = !asked.support && !asked.where.trim();
  return { ...amount, where: where || null, first_look, kind: "closed", timeout: MINER_TIMEOUT };
}

function itemLink(item) {
  const sensor = [...known.sensors.keys()].find(
    (name) => item.startsWith(`${name}=`) || item.startsWith(`${name}->`),
  );
  return element(sensor ? "a.chip" : "span.chip", { href: sensor && linkTo("sensor", sensor) }, item);
}

function itemsetRows({ itemsets, total, window, complete, note }) {
  const rows = itemsets.map(({ items, count }) =>
    element(
      "li.row",
      element("span.chips", items.map(itemLink)),
      element("b", `${numberText((100 * count) / window.transactions)}%`),
    ),
  );
  const found = `${complete ? "" : "At least "}${BigInt(total).toLocaleString("en-GB")} found${total > rows.length ? `, of which these ${rows.length} are the commonest` : ""}.`;
  return [quiet(rows.length ? found : withoutAdvice(note) || "Nothing was found."), element("ul", rows)];
}

export function minerView() {
  const answer = element("div", { id: "itemsets", role: "status" }, element("p.quiet.waiting", "Looking…"));
  let latest = 0;
  const search = async () => {
    const mine = ++latest;
    const shown = await source
      .ask("mine", minerParams())
      .then(itemsetRows, (error) => element("pre.warning", error.message));
    if (mine === latest) fill(answer, shown);
  };
  const searchSoon = whenStill(300, search);
  const field = (name, label, settings) => {
    const oninput = (event) => {
      asked[name] = event.target.value;
      searchSoon();
    };
    return element(
      "label",
      label,
      element("input", {
        id: name,
        value: asked[name],
        oninput,
        autocomplete: "off",
        autocapitalize: "off",
        ...settings,
      }),
    );
  };
  search();
  const form = element(
    "div.question",
    field("support", "True at least this % of the time", {
      type: "number",
      min: 0,
      max: 100,
      step: "any",
      placeholder: "any",
    }),
    field("where", "Constraint", { placeholder: 'has("*door*") and size <= 3', spellcheck: "false" }),
  );
  const about = quiet(
    "Each row is a set of states, with the share of the time for which they were all true together.",
  );
  return { node: element("section.card", element("h2", "What is true together"), about, form, answer) };
}
