// What the live page can do about a finding or a sensor.
import { button, element, fill, quiet } from "../dom.js";
import { source } from "../source.js";
import { known, linkTo } from "../state.js";
import { dateAndTime } from "../words.js";

const MUTE_LENGTHS = { "Mute for a day": "1d", "Mute for a week": "7d", "Mute for good": null };

function announceChange() {
  dispatchEvent(new Event("findings-changed"));
}

/** Buttons, and a place under them for what each one has to say. */
export function actionsCard(target, finding) {
  if (!source.live) return null;
  const outcome = element("div", { role: "status" });
  const doing = (work) => async () => {
    fill(outcome, quiet("Working…"));
    fill(outcome, await work().catch((error) => element("p.warning", error.message)));
  };
  const change = (method, params, said) =>
    doing(async () => {
      await source.ask(method, params);
      announceChange();
      return element("p", said, " ", element("a", { href: linkTo("") }, "Back to the overview"));
    });
  const automation = doing(async () => {
    const { yaml } = await source.ask("automation", { id: target });
    return [
      element("pre", { tabindex: 0 }, yaml),
      quiet("Nothing was installed. Copy it into Home Assistant yourself."),
    ];
  });
  const muted = "Muted. The overview lists what is muted, and can undo it.";
  const automatable =
    finding?.section === "rules" || (finding?.section === "habits" && finding.kind !== "duration");
  const buttons = [
    finding?.section === "alerts" &&
      button(
        "This is normal",
        change("mark_normal", { id: target }, "Marked as normal. The like of it will not alert again."),
      ),
    automatable && button("Show an automation", automation),
    Object.entries(MUTE_LENGTHS).map(([label, duration]) =>
      button(label, change("mute", { id: target, duration }, muted)),
    ),
  ];
  return element("section.card", element("div.buttons", buttons), outcome);
}

export function mutedCard() {
  const unmute = (id) => () => source.ask("unmute", { id }).then(announceChange, announceChange);
  const rows = (known.present.muted ?? []).map(({ target, until }) =>
    element(
      "li.row",
      element("span", target, element("small", until ? `Until ${dateAndTime(until)}` : "For good")),
      button("Unmute", unmute(target)),
    ),
  );
  return (
    rows.length > 0 && element("section.card", { id: "muted" }, element("h2", "Muted"), element("ul", rows))
  );
}
