// One alert, change, habit or rule, with the readings behind it.
import { button, element, quiet } from "../dom.js";
import { SECTIONS, findingById, known, sensorNamed } from "../state.js";
import { Timeline } from "../timeline.js";
import { DAY, HOUR, MINUTE, counted, dateAndTime } from "../words.js";
import { actionsCard } from "./actions.js";
import { detailOf } from "./lists.js";
import { placeChips } from "./places.js";

const MOST_OCCASIONS_LISTED = 8;
// Trouble is shown after this many times its own length of what came before, to compare with.
const CONTEXT = 4;

function troubleOf({ since, cleared }) {
  if (!since) return {};
  const length = Math.max((cleared ?? known.present.end) - since, HOUR);
  const range = {
    from: since - Math.max(CONTEXT * length, DAY / 2),
    to: (cleared ?? known.present.end) + length,
  };
  return { trouble: { from: since, to: cleared }, range };
}

/** Buttons that zoom to the latest times that it held, or that it failed. */
function occasionButtons(finding, timeline, held) {
  const times = finding.evidence.times.filter((_, at) => finding.evidence.held[at] === held);
  const reach = Math.max(3 * (finding.within ?? finding.usual ?? 20 * MINUTE), MINUTE);
  const zoomTo = (time) => () => {
    timeline.show({ from: time - reach, to: time + reach });
    timeline.pick(time);
    timeline.node.scrollIntoView({ block: "nearest" });
  };
  const latest = times.slice(-MOST_OCCASIONS_LISTED).reverse();
  const heading = `${held ? "Held" : "Failed"} ${counted(times.length, "time")}${latest.length < times.length ? ", most recently" : ""}`;
  return (
    times.length > 0 && [
      element("h2", heading),
      element(
        "div.buttons",
        latest.map((time) => button(dateAndTime(time), zoomTo(time))),
      ),
    ]
  );
}

export function findingView(id) {
  const finding = findingById(id);
  if (!finding) {
    const waiting = SECTIONS.some((section) => !known.sections[section]);
    return { node: quiet(waiting ? "Looking…" : "This finding is no longer listed."), pending: waiting };
  }
  const names = [...new Set([...finding.sensors, finding.condition_sensor])].filter((name) =>
    known.sensors.has(name),
  );
  const timeline =
    names.length > 0 &&
    known.present.end > 0 &&
    new Timeline(names, { occasions: finding.evidence, ...troubleOf(finding) });
  const occasions =
    timeline && finding.evidence && [false, true].map((held) => occasionButtons(finding, timeline, held));
  const marked = timeline && finding.since ? " The charts mark that time in red." : "";
  const head = element(
    "div",
    element("h1.sentence", finding.sentence),
    quiet(`${detailOf(finding)}.${marked}`),
    placeChips(names.map(sensorNamed)),
  );
  return {
    node: element(
      "div.stack",
      head,
      timeline ? timeline.node : quiet("There are no readings with times to show."),
      occasions && element("section.card", { id: "occasions" }, occasions),
      finding.section !== "changes" && actionsCard(finding.id, finding),
    ),
    update: () => timeline && timeline.update(),
    close: () => timeline && timeline.close(),
  };
}
