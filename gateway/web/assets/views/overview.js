// The first view: what needs attention now, then what changed, then habits and rules.
import { element, quiet } from "../dom.js";
import { source } from "../source.js";
import { foundSensors, known, linkTo, passesSearch, placesOf, searchTerms } from "../state.js";
import { counted } from "../words.js";
import { mutedCard } from "./actions.js";
import { attentionCard, findingCards, livePart } from "./lists.js";

const MOST_MATCHES = 12;

function narrowingNotice() {
  const { where, last, since, until } = source.narrowed ?? {};
  const limits = [
    where && `Its changes, habits and rules are only those that pass: ${where}. Others may exist.`,
    (last || since || until) && "It covers only a part of the time for which there is data.",
  ].filter(Boolean);
  return limits.length > 0 && element("p.card.notice", `This report was narrowed. ${limits.join(" ")}`);
}

function matches() {
  const sensors = foundSensors();
  const places = placesOf(sensors)
    .filter((place) => place.kind)
    .slice(0, MOST_MATCHES);
  const links = places.map(({ kind, name }) => element("a.chip", { href: linkTo(kind, name) }, name));
  const all = element(
    "a.chip",
    { href: linkTo("timeline") },
    `Timeline of ${counted(sensors.length, "sensor")}`,
  );
  return sensors.length
    ? element("div.chips", links, all)
    : quiet("No sensor matches, so the sentences were searched.");
}

export function overviewView() {
  return livePart(() => {
    const searching = searchTerms().length > 0;
    const [passes, sensors] = [passesSearch(), foundSensors()];
    return [
      narrowingNotice(),
      searching && matches(),
      attentionCard(passes, sensors, searching ? ` for “${known.search.trim()}”` : ""),
      findingCards(passes, "this search"),
      mutedCard(),
    ];
  });
}
