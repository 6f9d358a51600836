// The reader's place, kept in the address, so that Back, a reload and a bookmark all return to it.
import { redraw, whenStill } from "./dom.js";

// The period is `from` and `to`, or the `last` seconds. `at` is the picked moment, and `y` the scrolling.
const TIME_KEYS = ["from", "to", "last", "at"];
const NUMBER_KEYS = [...TIME_KEYS, "y"];
export const NO_TIME = Object.fromEntries(TIME_KEYS.map((key) => [key, null]));

/** `view` and `name` say what is shown, and `q` is the search. */
export let address = {};
let unwritten = false;
let knownHash; // as it was last read or written

export function readAddress() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, name] = path.split("/");
  // The query's parser forgives a broken escape, which decodeURIComponent does not.
  const decoded = name && new URLSearchParams(`name=${name}`).get("name");
  address = { q: "", ...Object.fromEntries(new URLSearchParams(query)), view, name: decoded };
  for (const key of NUMBER_KEYS) {
    const number = Number.parseFloat(address[key]);
    address[key] = Number.isFinite(number) ? number : null;
  }
  [unwritten, knownHash] = [false, location.hash];
}

function addressText({ view, name, ...rest }) {
  const given = Object.entries(rest).filter(([, value]) => value);
  const query = String(new URLSearchParams(given));
  return `#/${view}${name ? `/${encodeURIComponent(name)}` : ""}${query && `?${query}`}`;
}

/** The address of a view. The search, the period and the picked moment go along, unless `changes` says. */
export function linkTo(view, name, changes = {}) {
  const { q, from, to, last, at } = address;
  return addressText({ view, name, q, from, to, last, at, ...changes });
}

export function writeAddress() {
  // Back changes the address a moment before the page hears of it, and that one must not be overwritten.
  if (!unwritten || location.hash !== knownHash) return;
  history.replaceState(null, "", addressText(address));
  [unwritten, knownHash] = [false, location.hash];
}

// Browsers refuse to change the address as often as a finger moves.
const writeSoon = whenStill(150, writeAddress);

export function remember(changes) {
  Object.assign(address, changes);
  unwritten = true;
  writeSoon();
}

export function changeAddress(changes) {
  remember(changes);
  redraw();
}

/** Opens another view, as following a link does. */
export function goTo(link) {
  writeAddress();
  history.pushState(null, "", link);
  dispatchEvent(new Event("hashchange"));
}
