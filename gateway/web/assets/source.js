// Where answers come from: the page's own server, or the data packed into the file. Both have `ask`.
import { redraw } from "./dom.js";

export const POLL_SECONDS = 3;
// A little longer than the server waits for the daemon, so that its own account of a failure comes first.
const [PATIENCE, QUICK_PATIENCE] = [70, 8];
const MOST_ANSWERS_KEPT = 50;

const liveSource = {
  live: true,
  async ask(name, params = {}) {
    const sending = {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(params),
      signal: AbortSignal.timeout(1000 * (name === "present" ? QUICK_PATIENCE : PATIENCE)),
    };
    const { result, error } = await fetch(`api/${name}`, sending)
      .then(async (reply) => (reply.ok ? reply.json() : { error: { message: await reply.text() } }))
      .catch(() => ({ error: { message: "The page's server does not answer." } }));
    if (error) throw Object.assign(new Error(error.message), { code: error.code });
    return result;
  },
};

function unzipped(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Undoes `_packed` in report.py. */
function unpackSeries({ name, thinned, until, ticks, ticks_a_second, decimals, steps }) {
  let tick = 0;
  let scaled = 0;
  return {
    name,
    thinned,
    until,
    times: ticks.map((step) => (tick += step) / ticks_a_second),
    values: steps.map((step) => (typeof step === "number" ? (scaled += step) / 10 ** decimals : step)),
  };
}

async function fileSource(packed) {
  const [answersText, readingsText] = packed.split(" ");
  const answers = await unzipped(answersText);
  let readings; // unpacked when a chart first needs them
  const methods = {
    verdict: ({ sensors }) => answers.verdicts.find(([names]) => String(names) === String(sensors))[1],
    alerts: ({ id }) => ({ alerts: [{ evidence: answers.evidence[id] }] }),
    why: ({ id }) =>
      answers.why[id] ?? {
        marks: [],
        note: `A report holds this only for its first alerts. Ask \`gateway why ${id}\`.`,
      },
    history: async ({ sensors }) => ({
      series: (await (readings ??= unzipped(readingsText)))
        .filter((each) => sensors.includes(each.name))
        .map(unpackSeries),
      outages: answers.outages,
    }),
  };
  const ask = async (name, params) => methods[name]?.(params) ?? answers[name];
  return { live: false, made: answers.made, narrowed: answers.narrowed, ask };
}

const packedText = document.getElementById("packed").textContent;
export const source = packedText ? await fileSource(packedText) : liveSource;

const keptAnswers = new Map(); // the least recently used first
let changesMade = 0;

/**
 * The newest answer to a question, at once: { result, error }, with neither until the first has come.
 * One that is older than `freshFor` seconds, or that failed, is asked for again, and the view then redrawn.
 */
export function answerTo(name, params = {}, freshFor = POLL_SECONDS) {
  const key = JSON.stringify([name, params]);
  const answer = keptAnswers.get(key) ?? {};
  keptAnswers.delete(key);
  keptAnswers.set(key, answer);
  if (keptAnswers.size > MOST_ANSWERS_KEPT) keptAnswers.delete(keptAnswers.keys().next().value);

  const age = (Date.now() - answer.received) / 1000;
  const isOld = source.live && age >= (answer.result && !answer.error ? freshFor : POLL_SECONDS);
  if (answer.pending || (answer.changesMade === changesMade && !isOld)) return answer;
  Object.assign(answer, { pending: true, changesMade });
  source
    .ask(name, params)
    .then(
      (result) => ({ result, error: null }),
      (error) => ({ error }),
    )
    .then((outcome) => {
      Object.assign(answer, outcome, { pending: false, received: Date.now() });
      redraw();
    });
  return answer;
}

/** Mutes or marks something, which may change any answer. */
export async function makeChange(name, params) {
  await source.ask(name, params);
  changesMade++;
}
