// Draws the view that the address names, from the newest answers, whenever either changes.
// A view is a function that gives elements. It keeps no state, so it cannot fall behind its data.
import {
  NO_TIME,
  address,
  changeAddress,
  goTo,
  linkTo,
  readAddress,
  remember,
  writeAddress,
} from "./address.js";
import { element, fill, quiet, redraw } from "./dom.js";
import { POLL_SECONDS, answerTo, source } from "./source.js";
import { present, usePresent } from "./state.js";
import { paintCharts } from "./timeline.js";
import { duringView, exploreView, minerView, whileView } from "./views/explore.js";
import { findingView } from "./views/finding.js";
import { nowView } from "./views/now.js";
import { placeView, sensorsView, timelineOfAll } from "./views/places.js";
import { clockTime, counted, dateAndTime, longDate } from "./words.js";

const TABS = new Map([
  ["", "Now"],
  ["sensors", "Sensors"],
  ["timeline", "Timeline"],
]);
const VIEWS = new Map([
  ["sensors", sensorsView],
  ["timeline", timelineOfAll],
  ["finding", findingView],
  ...["room", "device", "sensor"].map((kind) => [kind, () => placeView(kind, address.name)]),
]);
if (source.live) {
  TABS.set("explore", "Explore");
  VIEWS.set("explore", exploreView).set("while", whileView).set("during", duringView).set("miner", minerView);
}

const tabOf = (view) => (["while", "during", "miner"].includes(view) ? "explore" : view);
const part = (id) => document.getElementById(id);
let frame = null;
let wantedScroll = null; // until the view has grown long enough for it, or the reader scrolls
let poll;

function draw() {
  frame = null;
  const { result, error, received } = answerTo("present");
  if (source.live && received) {
    clearTimeout(poll);
    // A browser draws nothing in a hidden tab, so the polling stops there too.
    poll = setTimeout(redraw, Math.max(received + 1000 * POLL_SECONDS - Date.now(), 0) + 100);
  }
  if (result) usePresent(result);
  drawFrame(error);
  if (!result) return;
  const view = (VIEWS.get(address.view) ?? nowView)();
  fill(part("view"), element("div.stack", { id: `view-${address.view}` }, view));
  if (wantedScroll != null) scrollTo(0, wantedScroll);
  if (!document.querySelector(".waiting") && Math.abs(scrollY - wantedScroll) < 1) wantedScroll = null;
  paintCharts();
  document.body.dataset.ready = "";
}

/** The header, the banner and the footer. */
function drawFrame(error) {
  const overall = !error && present?.verdict.overall;
  const tab = ([view, label]) => {
    const href = linkTo(view, null, view ? {} : NO_TIME);
    // Now's tab carries the verdict, so that no other view seems to say that all is well.
    const dot = !view && overall && element(`i.dot.${overall.state}`, { title: overall.sentence });
    return element("a", { href, "aria-current": view === tabOf(address.view) && "page" }, label, dot);
  };
  fill(part("tabs"), [...TABS].map(tab));
  document.body.classList.toggle("away", Boolean(error));
  part("away").hidden = !error;
  if (error) {
    const cause = error.code === "unavailable" ? "The gateway's daemon is away." : error.message;
    const stale = present ? ` What you see is from ${dateAndTime(present.end)}.` : "";
    fill(part("away"), `${cause}${stale} This page keeps trying.`);
    fill(part("pulse"), "Not live");
  }
  if (!present) return;
  const { start, end, sensors, sources, next_step } = present;
  const asOf = source.live ? `Live, ${clockTime(end)}` : `As of ${longDate(end)}, ${clockTime(end)}`;
  if (!error) fill(part("pulse"), end > 0 && asOf);
  const covered = `${counted(sensors.length, "sensor")}, from ${longDate(start)} to ${longDate(end)}.`;
  fill(
    part("about"),
    end > 0 && sensors.length > 0 && quiet(`${covered} Times are the gateway's local ones.`),
    source.live
      ? !next_step && sources.map(quiet)
      : quiet(`This report was written on ${longDate(source.made)}.`),
  );
}

function openAddress() {
  readAddress();
  wantedScroll = address.y ?? 0;
  part("search").value = address.q;
  if (document.activeElement !== part("search")) part("view").focus({ preventScroll: true });
  redraw();
}

part("search").addEventListener("input", ({ target: { value: q } }) => {
  // A search from one thing's own view is a search of everything.
  if (!address.name) changeAddress({ q });
  else goTo(linkTo("", null, { q }));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.tagName === "INPUT") return;
  event.preventDefault();
  part("search").focus();
});
addEventListener("redraw", () => (frame ??= requestAnimationFrame(draw)));
addEventListener("hashchange", openAddress);
addEventListener("click", writeAddress, { capture: true }); // before a link leaves this address
addEventListener("resize", redraw);
addEventListener("scroll", () => {
  if (wantedScroll == null) remember({ y: Math.round(scrollY) });
  paintCharts();
});
for (const name of ["wheel", "pointerdown", "keydown"]) addEventListener(name, () => (wantedScroll = null));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

history.scrollRestoration = "manual";
// The cookie has the token now, so it need not stay in the address, where it could be copied or seen.
if (source.live) history.replaceState(null, "", location.pathname + location.hash);
openAddress();
