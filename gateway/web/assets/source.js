// Where answers come from: the page's own server, or the data packed into the file. Both have `ask`.

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const liveSource = {
  live: true,
  async ask(name, params = {}) {
    const sending = {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(params),
    };
    const response = await fetch(`api/${name}`, sending).catch(() => {
      throw new Refusal({ code: "unreachable", message: "The page's server cannot be reached." });
    });
    if (!response.ok) throw new Refusal({ code: "refused", message: await response.text() });
    const { result, error } = await response.json();
    if (error) throw new Refusal(error);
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
  return {
    live: false,
    made: answers.made,
    narrowed: answers.narrowed,
    async ask(name, params) {
      if (name !== "history") return answers[name];
      readings ??= unzipped(readingsText);
      return {
        series: (await readings).filter((each) => params.sensors.includes(each.name)).map(unpackSeries),
      };
    },
  };
}

const packedText = document.getElementById("packed").textContent;
export const source = packedText ? await fileSource(packedText) : liveSource;
