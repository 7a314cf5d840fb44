// What every page shares: data on demand, the view in the address, and elements from plain text.
"use strict";

const perfwatch = {
  root: document.documentElement.dataset.root,
  loads: new Map(),
  // The rest of a page's long list, from the files that the page itself names.
  more: [],

  // A data file is a script that calls `receive`, since `fetch` fails on file://.
  load(path) {
    if (!this.loads.has(path)) {
      const script = Object.assign(document.createElement("script"), { src: this.root + path });
      const loading = new Promise((resolve, reject) => {
        script.deliver = resolve;
        script.onerror = () => {
          byId("failure").hidden = false;
          reject(new Error(`${path} did not load`));
        };
      });
      this.loads.set(path, loading);
      document.head.append(script);
    }
    return this.loads.get(path);
  },

  // A list that was published in several files.
  async loadParts(paths) {
    return (await Promise.all(paths.map((path) => this.load(path)))).flat();
  },

  receive(content) {
    const { deliver } = document.currentScript;
    if (deliver) deliver(content);
    else this.more = this.more.concat(content);
  },
};

function pageData() {
  return JSON.parse(byId("data").textContent);
}

// The view is the address's fragment, and nothing else, so that any view can be shared.
function currentView() {
  return new URLSearchParams(location.hash.slice(1));
}

// Each entry's value is a text, a list of texts, or null to take the key away.
function viewWith(entries) {
  const view = currentView();
  for (const [key, values] of Object.entries(entries)) {
    view.delete(key);
    for (const value of [values ?? []].flat()) view.append(key, value);
  }
  return view;
}

// The browser's Back returns to the view before a change that `isStep`.
function changeView(entries, { isStep = false } = {}) {
  history[isStep ? "pushState" : "replaceState"](null, "", `#${viewWith(entries)}`);
  dispatchEvent(new Event("viewchange"));
}

// `render` gets the view at once, and again whenever a control or a link changes it.
function followView(render) {
  for (const event of ["viewchange", "hashchange"]) {
    addEventListener(event, () => render(currentView()));
  }
  return render(currentView());
}

// Children that are strings become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function byId(id) {
  return document.getElementById(id);
}

function link(address, ...children) {
  return address ? element("a", { href: address }, ...children) : element("span", {}, ...children);
}

// `links` say what goes before a hash on the forge, if that is known.
function commitLink({ hash }, links) {
  return link(links.commits && links.commits + encodeURIComponent(hash), element("code", {}, hash.slice(0, 8)));
}

function joined(parts, separator = " · ") {
  return parts.filter(Boolean).flatMap((part) => [separator, part]).slice(1);
}

// A long name wraps between its words.
function breakable(name) {
  return name.split(/(?<=[._/])(?=\p{L})|(?=\()/u).flatMap((part) => [element("wbr"), part]).slice(1);
}

// A message's `commands` as code.
function withCode(text) {
  return text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

function chip(properties, ...words) {
  return element("label", {}, element("input", properties), ...words);
}

// Radio buttons, from [value, words].
function choices(name, ariaLabel, options) {
  const chips = options.map(([value, words]) => chip({ type: "radio", name, value }, words));
  return element("fieldset", { className: "chips", ariaLabel }, ...chips);
}

// Unlike setting their list's `value`, this also checks the button whose value is empty.
function check(radios, value) {
  for (const radio of radios) radio.checked = radio.value === value;
}

function hasWords(text, query) {
  const lower = text.toLowerCase();
  return query.toLowerCase().split(/[\s(),]+/).every((word) => lower.includes(word));
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 || noun.endsWith("s") ? "" : "s"}`;
}

// A link to a place in the page must not replace the view in the address.
addEventListener("click", (event) => {
  const target = byId(event.target.closest('a[href^="#"]')?.hash.slice(1));
  if (!target) return;
  event.preventDefault();
  target.scrollIntoView();
});

// Many warnings about runners are folded into one line.
for (const runners of document.querySelectorAll("#runners")) {
  for (const notice of runners.querySelectorAll("[data-due]")) {
    if (Date.parse(notice.dataset.due) < Date.now()) notice.hidden = false;
  }
  const [summary, due] = [runners.firstElementChild, runners.querySelectorAll("li:not([hidden])").length];
  summary.firstElementChild.textContent = due;
  runners.open = summary.hidden = due <= Number(runners.dataset.unfolded);
}
