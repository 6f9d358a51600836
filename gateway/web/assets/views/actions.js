// What the live page can do about a finding or a sensor, and how to undo it.
import { NO_TIME, linkTo } from "../address.js";
import { button, card, element, quiet, redraw, withCode } from "../dom.js";
import { answerTo, makeChange, source } from "../source.js";
import { present } from "../state.js";
import { dateAndTime } from "../words.js";
import { whenAnswered } from "./lists.js";

const MUTE_LENGTHS = { "Mute for a day": "1d", "Mute for a week": "7d", "Mute for good": null };
const MARK_MEANINGS = {
  confirmed: "You confirmed this as a real fault, so it is never learnt as usual.",
  normal: "You marked this as normal, so it is closed and counts as usual.",
};

let lastChange = {}; // { id, pending, error }
let shownAutomation = {}; // { id, copied }

function changeButton(label, method, params) {
  const change = async () => {
    const attempt = (lastChange = { id: params.id, pending: true });
    redraw();
    await makeChange(method, params).catch((error) => (attempt.error = error));
    attempt.pending = false;
    redraw();
  };
  return button(label, change, { disabled: Boolean(lastChange.pending) && "" });
}

function failureOf(id) {
  const error = lastChange.id === id && lastChange.error;
  return error && element("p.warning", { role: "alert" }, error.message);
}

function undoRow(words, undo) {
  return element("div.row", element("span", words), undo);
}

function muteLength({ until }) {
  return until ? `Muted until ${dateAndTime(until)}.` : "Muted for good.";
}

/** `id` is a finding's id or a sensor's name. An alert may be hidden by the mute of something else. */
function muteButtons(id, isHidden) {
  const mute = present.mutes.find((each) => each.target === id);
  if (mute) return undoRow(muteLength(mute), changeButton("Unmute", "unmute", { id }));
  if (isHidden)
    return quiet("A mute of its sensor, or of an earlier alert, hides this. Now lists the mutes.");
  const muteButton = ([label, duration]) => changeButton(label, "mute", { id, duration });
  return element("div.buttons", Object.entries(MUTE_LENGTHS).map(muteButton));
}

export function muteCard(id, heading) {
  return source.live && card("actions", heading, muteButtons(id), failureOf(id));
}

export function alertActionsCard({ id, sensors, marked, muted }) {
  const marks = marked
    ? undoRow(MARK_MEANINGS[marked], changeButton("Undo", "unmark", { id }))
    : element(
        "div.buttons.main",
        changeButton("Confirm the fault", "confirm", { id }),
        changeButton("This is normal", "mark_normal", { id }),
      );
  const canMark = sensors.length > 0; // a source that is out of reach teaches nothing
  return (
    source.live && card("actions", "Your answer", canMark && marks, muteButtons(id, muted), failureOf(id))
  );
}

export function mutedCard() {
  const row = (mute) => {
    const isFinding = /^[ahr]-[0-9a-f]+$/.test(mute.target);
    const isSensor = present.sensors.some((sensor) => sensor.name === mute.target);
    const href = (isFinding || isSensor) && linkTo(isFinding ? "finding" : "sensor", mute.target, NO_TIME);
    const words = element("a", { href }, mute.sentence, element("small", muteLength(mute)));
    const undo = source.live && changeButton("Unmute", "unmute", { id: mute.target });
    return element("li", undoRow(words, undo), failureOf(mute.target));
  };
  return present.mutes.length > 0 && card("muted", "Muted", element("ul", present.mutes.map(row)));
}

export function automationCard(id) {
  if (!source.live) return quiet(withCode(`To automate it, run \`gateway automation ${id}\`.`));
  const show = (settings) => {
    shownAutomation = { id, ...settings };
    redraw();
  };
  // navigator.clipboard is missing on plain HTTP, which is how a phone opens this page.
  const copy = () => {
    getSelection().selectAllChildren(document.querySelector("#automation pre"));
    show({ copied: document.execCommand("copy") });
  };
  const contents = ({ yaml }) => [
    element("pre", { tabindex: 0 }, yaml),
    undoRow(
      quiet("Nothing was installed. Add it to Home Assistant yourself."),
      button(shownAutomation.copied ? "Copied" : "Copy", copy),
    ),
  ];
  return card(
    "automation",
    "Automate it",
    shownAutomation.id === id
      ? whenAnswered(answerTo("automation", { id }, Infinity), contents)
      : button("Show an automation", () => show({})),
  );
}
