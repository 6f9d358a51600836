// Builds elements. Text only ever enters as a text node, so a name can never become markup.

/** element("a.chip", { href }, "text", child) makes <a class="chip">. A false or missing child is left out. */
export function element(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  const settings = contents[0]?.constructor === Object ? contents.shift() : {};
  for (const [name, value] of Object.entries(settings)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  return fill(made, ...contents);
}

export function fill(parent, ...contents) {
  parent.replaceChildren(...contents.flat(Infinity).filter(Boolean));
  return parent;
}

export function button(label, onclick, settings = {}) {
  return element("button", { type: "button", onclick, ...settings }, label);
}

export function quiet(text) {
  return text && element("p.quiet", text);
}

/** Calls `work` once things have been still for a moment. */
export function whenStill(milliseconds, work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
