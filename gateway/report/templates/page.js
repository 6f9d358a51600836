const ROWS_A_PAGE = 16;
const ROW_HEIGHT = 40;
const AXES_HEIGHT = 50;
const NO_READING = -1;

const byId = (id) => document.getElementById(id);
const drawn = JSON.parse(byId("drawn").textContent);

// Numbers sort largest first and text from A to Z; a second click reverses that.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const numeric = "value" in cell(body.rows[0]).dataset;
  const rising = heading.ariaSort ? heading.ariaSort === "descending" : !numeric;
  const compare = numeric
    ? (a, b) => a.dataset.value - b.dataset.value
    : (a, b) => a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  body.append(...[...body.rows].sort((a, b) => (rising ? 1 : -1) * compare(cell(a), cell(b))));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = rising ? "ascending" : "descending";
}

function cellsOf(strips) {
  const cells = { x: [], y: [], shade: [], sensor: [], when: [], state: [] };
  strips.forEach((strip, row) => {
    strip.shade.forEach((shade, column) => {
      if (shade === NO_READING) return;
      cells.x.push(column + 0.5);
      cells.y.push(row + 0.74);
      cells.shade.push(shade);
      cells.sensor.push(strip.sensor);
      cells.when.push(drawn.columns[column]);
      cells.state.push(`${strip.labels[strip.label[column]]}: ${strip.share[column]}% of the time`);
    });
  });
  return cells;
}

// The name and the key share a line, and on a narrow screen the name matters more.
function namesOf(strips) {
  const room = byId("timeline-chart").clientWidth / 6.6;
  return {
    y: strips.map((_, row) => row + 0.52),
    sensor: strips.map(({ sensor }) => (sensor.length > room ? `…${sensor.slice(1 - room)}` : sensor)),
    key: strips.map(({ sensor, key }) => (sensor.length + key.length < room ? key : "")),
  };
}

// A page of sensors at a time: one canvas for hundreds would be too large for a phone.
async function drawTimeline() {
  const views = await Bokeh.embed.embed_item(drawn.timeline, "timeline-chart");
  const chart = views.roots[0].model;
  let first = 0;

  function show(start) {
    const wanted = byId("filter").value.trim().toLowerCase();
    const matching = drawn.strips.filter(({ sensor }) => sensor.toLowerCase().includes(wanted));
    const strips = matching.slice(start, start + ROWS_A_PAGE);
    first = start;
    chart.document.get_model_by_name("cells").data = cellsOf(strips);
    chart.document.get_model_by_name("names").data = namesOf(strips);
    chart.y_range.start = Math.max(strips.length, 1);
    chart.height = chart.y_range.start * ROW_HEIGHT + AXES_HEIGHT;
    const range = `${start + 1}–${start + strips.length} of ${matching.length}`;
    byId("range").textContent = strips.length ? range : "none";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + ROWS_A_PAGE >= matching.length;
  }

  byId("filter").addEventListener("input", () => show(0));
  byId("previous").addEventListener("click", () => show(first - ROWS_A_PAGE));
  byId("next").addEventListener("click", () => show(first + ROWS_A_PAGE));
  addEventListener("resize", () => show(first));
  show(0);
}

for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
if (drawn.timeline) await drawTimeline();
if (drawn.devices) await Bokeh.embed.embed_item(drawn.devices, "devices-chart");
document.body.dataset.ready = "true";
