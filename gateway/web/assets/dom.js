// Builds elements, and brings the document into line with them.
// Text only ever enters as a text node, so a name can never become markup.

/**
 * element("a.chip", { href }, "text", child) makes <a class="chip">. A false or missing child is left out.
 * A function among the settings, such as `onclick`, becomes a property, as does an input's `value`.
 */
export function element(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  const settings = contents[0]?.constructor === Object ? contents.shift() : {};
  made.properties = {};
  for (const [name, value] of Object.entries(settings)) {
    if (typeof value === "function" || name === "value") made[name] = made.properties[name] = value;
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  made.append(...contents.flat(Infinity).filter(Boolean));
  return made;
}

/** Gives a part of the document these contents. Nodes that stay keep their focus, selection and touches. */
export function fill(parent, ...contents) {
  patchChildren(parent, element("div", contents));
}

function patchChildren(parent, wanted) {
  const [old, fresh] = [[...parent.childNodes], [...wanted.childNodes]];
  fresh.forEach((node, at) => (old[at] ? patch(old[at], node) : parent.append(node)));
  for (const node of old.slice(fresh.length)) node.remove();
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) return old.data === fresh.data || old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) {
    const isCanvasSize = name === "width" || name === "height"; // which painting sets
    if (!fresh.hasAttribute(name) && !isCanvasSize) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of Object.keys({ ...old.properties, ...fresh.properties })) {
    const isBeingTyped = name === "value" && old === document.activeElement;
    if (!isBeingTyped) old[name] = fresh.properties[name] ?? null;
  }
  old.properties = fresh.properties;
  patchChildren(old, fresh);
}

/** Asks for the view to be drawn again, which main.js does before the next frame. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

export function button(label, onclick, settings = {}) {
  return element("button", { type: "button", onclick, ...settings }, label);
}

export function chip(href, label) {
  return element("a.chip", { href }, label);
}

export function quiet(text) {
  return text && element("p.quiet", text);
}

/** The text, with what it has between backquotes set as code. */
export function withCode(text) {
  return text.split("`").map((part, at) => (at % 2 ? element("code", part) : part));
}

export function card(id, heading, ...contents) {
  return element("section.card", { id }, element("h2", heading), contents);
}

/** A function that calls `work` once it has not itself been called for a moment. */
export function whenStill(milliseconds, work) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds, ...given);
  };
}
