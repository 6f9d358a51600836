// Chooses the view from the address, and keeps the live page up to date.
import { element, fill, whenStill } from "./dom.js";
import { source } from "./source.js";
import { SECTIONS, known, linkTo, refreshPresent, refreshSection } from "./state.js";
import { findingView } from "./views/evidence.js";
import { minerView } from "./views/miner.js";
import { overviewView } from "./views/overview.js";
import { placeView, sensorsView, timelineView } from "./views/places.js";
import { clockTime, counted, dateAndTime, longDate } from "./words.js";

const POLL_MILLISECONDS = 3000;
const POLLS_A_SEARCH = 7;
const TABS = {
  "": "Now",
  sensors: "Sensors",
  timeline: "Timeline",
  ...(source.live && { miner: "Explore" }),
};
const VIEWS = new Map([
  ["sensors", sensorsView],
  ["timeline", timelineView],
  ["finding", findingView],
  ...["room", "device", "sensor"].map((kind) => [kind, (name) => placeView(kind, name)]),
  ...(source.live ? [["miner", minerView]] : []),
]);

const part = (id) => document.getElementById(id);
let shownView = null;

function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, name] = path.split("/");
  // The query's parser forgives a broken escape, which decodeURIComponent does not.
  const decoded = name && new URLSearchParams(`name=${name}`).get("name");
  return { view, name: decoded, search: new URLSearchParams(query).get("q") ?? "" };
}

function showView() {
  const { view, name, search } = route();
  known.search = search;
  if (part("search").value !== search) part("search").value = search;
  const tabs = Object.entries(TABS).map(([to, label]) =>
    element("a", { href: linkTo(to), "aria-current": to === view && "page" }, label),
  );
  fill(part("tabs"), tabs);
  if (!known.present) return;
  shownView?.close?.();
  shownView = (VIEWS.get(view) ?? overviewView)(name);
  fill(part("view"), shownView.node);
  document.body.dataset.ready = "";
}

function updateView() {
  if (!shownView || shownView.pending) showView();
  else shownView.update?.();
  const { start, end, sensors } = known.present;
  const covered = end
    ? `${counted(sensors.length, "sensor")}, from ${longDate(start)} to ${longDate(end)}. Times are the gateway's local ones.`
    : "";
  part("about").textContent = source.live
    ? covered
    : `${covered} This report was written on ${longDate(source.made)}.`;
  part("pulse").textContent = source.live
    ? `Live, ${clockTime(end)}`
    : end
      ? `As of ${longDate(end)}, ${clockTime(end)}`
      : "";
}

function showAway(error) {
  document.body.classList.toggle("away", Boolean(error));
  part("away").hidden = !error;
  if (!error) return;
  const cause = error.code === "unavailable" ? "The gateway's daemon is away." : error.message;
  const stale = known.present ? ` What you see is from ${dateAndTime(known.present.end)}.` : "";
  part("away").textContent = `${cause}${stale} This page keeps trying.`;
  part("pulse").textContent = "Not live";
}

function refreshSections() {
  for (const section of SECTIONS) {
    const failed = (error) => {
      known.sections[section] ??= {
        findings: [],
        total: 0,
        note: `This could not be worked out. ${error.message}`,
      };
    };
    refreshSection(section)
      .catch(failed)
      .then(() => document.body.classList.contains("away") || updateView());
  }
}

async function refresh(withFindings) {
  const wasAway = document.body.classList.contains("away");
  try {
    await refreshPresent();
  } catch (error) {
    return showAway(error);
  }
  showAway(null);
  updateView();
  if (withFindings || wasAway) refreshSections();
}

async function keepRefreshing() {
  for (let poll = 1; ; poll++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden) await refresh(poll % POLLS_A_SEARCH === 0);
  }
}

const applySearch = whenStill(80, () => {
  const { view, name } = route();
  const stays = view in TABS; // a search from one thing's own view is a search of everything
  history[stays ? "replaceState" : "pushState"](
    null,
    "",
    linkTo(stays ? view : "", stays ? name : undefined, part("search").value),
  );
  showView();
});

part("search").addEventListener("input", applySearch);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.tagName === "INPUT") return;
  event.preventDefault();
  part("search").focus();
});
addEventListener("hashchange", () => {
  showView();
  scrollTo(0, 0);
  part("view").focus({ preventScroll: true });
});
addEventListener("findings-changed", () => refresh(true));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showView);

// The cookie has the token now, so it need not stay in the address, where it could be copied or seen.
if (source.live) history.replaceState(null, "", location.pathname + location.hash);
showView();
await refresh(true);
if (source.live) keepRefreshing();
