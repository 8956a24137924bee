// Shows what the address asks for: #left/right/label/part, where the pair, or all from the label on, may be missing.
// Every control only changes the address, so that links, Back and Forward all take the one way through `show`.

const find = (selector) => document.querySelector(selector);
const { scripts, pairs, formulas, lines } = JSON.parse(find("#data").textContent);
const NAMES = Object.keys(scripts);
const SIDES = ["left", "right"];
const PARTS = { explanation: "Explanation", test: "Test" };
const CONTEXT = 3; // identical lines that stay in view beside a change
const SHORTEST_FOLD = 4;
const HEADROOM = 60; // pixels between the header and the line that the address names
const [header, main, dialog] = ["header", "main", "dialog"].map(find);
let shown = { pair: [] };

// ---- Addresses

const address = (...words) => "#" + words.flat().filter(Boolean).join("/");
const titles = (pair) => pair.map((name) => scripts[name].title).join(" beside ");
const labelsOf = (name) => scripts[name].lines.map((index) => lines[index][2]).filter(Boolean);
const holds = (pair, label) => pair.some((name) => name === formulas[label].home || labelsOf(name).includes(label));

function parse(hash) {
  const words = hash.slice(1).split("/").filter(Boolean);
  const paired = NAMES.includes(words[0]) && NAMES.includes(words[1]) && words[0] !== words[1];
  const asked = paired ? words.splice(0, 2) : null;
  const label = Object.hasOwn(formulas, words[0]) ? words.shift() : null;
  let part = label && Object.hasOwn(PARTS, words[0]) ? words.shift() : null;
  if (label && formulas[label].experiment) part ??= "explanation"; // it has no line in the columns

  const fits = asked && (!label || holds(asked, label));
  const home = label ? formulas[label].home : NAMES[0];
  const pair = fits ? asked : [NAMES[0], home === NAMES[0] ? NAMES[1] : home];
  let problem = "";
  if (words.length) problem = `This page has no “${words.join("/")}”`;
  else if (asked && !fits) problem = `${label} is in neither of those scripts`;
  return { pair, label, part, notice: problem && `${problem}, so it shows ${titles(pair)}.` };
}

// ---- Lines of code. Text only ever enters as text nodes.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Many fonts put a combining hat inside θ, where it is lost, so the style sheet draws the hats.
function hatted(text) {
  return text.split(/(.)\u0302/u).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return element("span", { className: "hat" }, piece, element("span", { className: "syntax" }, "\u0302"));
  });
}

const indentOf = (text) => Math.max(0, text.search(/\S/));

function painted([text, colours], marks = []) {
  const spans = [[0, indentOf(text), "indent"], ...colours];
  const characters = [...text]; // the offsets count as Python does, where 𝒩 is one character
  const cuts = [...new Set([0, characters.length, ...[...spans, ...marks].flatMap((span) => span.slice(0, 2))])];
  cuts.sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => {
    const covers = (span) => span[0] <= cuts[index] && end <= span[1];
    const className = spans.filter(covers).map((span) => span[2]).join(" ");
    const piece = element("span", { className }, ...hatted(characters.slice(cuts[index], end).join("")));
    return marks.some(covers) ? element("mark", {}, piece) : piece;
  });
}

function partLinks(pair, label) {
  return Object.entries(PARTS).map(([part, name]) =>
    element("a", { className: part, href: address(pair, label, part), ariaLabel: `${name} of ${label}` }, name),
  );
}

// A line with its number. Given a pair, a formula in it gets its links.
function cell({ line, number, marks }, pair) {
  const [text, , label] = line;
  const node = element("div", { className: "cell" });
  const code = element("code", { className: label ? "maths" : "" }, ...painted(line, marks));
  node.dataset.number = number;
  node.style.setProperty("--indent", indentOf(text));
  if (label && pair) {
    node.dataset.label = label;
    const links = [element("a", { className: "label", href: address(pair, label) }, label), ...partLinks(pair, label)];
    node.append(element("div", { className: "formula" }, element("div", { className: "links" }, ...links), code));
  } else {
    node.append(label ? element("div", { className: "formula" }, code) : code);
  }
  return node;
}

// ---- The two columns

// The algorithm and the plumbing, each as stretches of rows. A row has a line or null for each side.
function stretchesOf(pair) {
  const stored = pairs[pair.join("/")];
  const numbers = [0, 0];
  const next = (marks, side) =>
    marks && { line: lines[scripts[pair[side]].lines[numbers[side]]], number: ++numbers[side], marks };
  return (stored ?? pairs[pair.toReversed().join("/")]).map((half) =>
    half.map((stretch) => {
      const same = typeof stretch === "number";
      const rows = same ? Array(stretch).fill([[], []]) : stretch.map((row) => (stored ? row : row.toReversed()));
      return { same, rows: rows.map((row) => row.map(next)) };
    }),
  );
}

function block({ same, rows }, pair) {
  const cells = rows.flatMap((row) =>
    row.map((item, side) => {
      const node = item ? cell(item, pair) : element("div", { className: "gap" });
      node.classList.add(SIDES[side]);
      return node;
    }),
  );
  return element("div", { className: same ? "same" : "change" }, ...cells);
}

function fold(heading, stretches, pair) {
  const hidden = stretches.flatMap(({ rows }) => rows.map(([left]) => left)).filter(Boolean);
  const names = hidden.map(({ line, number }) => line[2] || scripts[pair[0]].definitions[number]).filter(Boolean);
  const contents = names.length ? ` with ${names.join(", ")}` : "";
  const summary = element("summary", {}, element("b", {}, heading), contents);
  return element("details", {}, summary, ...stretches.map((stretch) => block(stretch, pair)));
}

function drawColumns(pair) {
  const [algorithm, plumbing] = stretchesOf(pair);
  const nodes = algorithm.flatMap((stretch, index) => {
    const start = index ? CONTEXT : 0;
    const end = stretch.rows.length - (index < algorithm.length - 1 ? CONTEXT : 0);
    if (!stretch.same || end - start < SHORTEST_FOLD) return block(stretch, pair);
    const slice = (from, to) => ({ same: true, rows: stretch.rows.slice(from, to) });
    const folded = fold(`${end - start} identical lines`, [slice(start, end)], pair);
    return [block(slice(0, start), pair), folded, block(slice(end), pair)];
  });
  const differs = plumbing.some(({ same }) => !same);
  main.replaceChildren(...nodes, fold(`The plumbing (${differs ? "differs" : "identical"})`, plumbing, pair));
}

function drawControls(pair) {
  SIDES.forEach((side, index) => {
    find(`#${side}`).value = pair[index];
    find(`#${side} + code`).textContent = `${pair[index]}.py`;
    for (const option of find(`#${side}`).options) option.disabled = option.value === pair[1 - index];
  });
  const labels = new Set([...main.querySelectorAll("[data-label]")].map((node) => node.dataset.label));
  find("#labels").replaceChildren(...[...labels].map((label) => element("a", { href: address(pair, label) }, label)));
}

// ---- A formula's explanation and test

function excerpt({ file, first, lines: indices }) {
  const cells = indices.map((index, offset) => cell({ line: lines[index], number: first + offset }));
  return [element("h3", {}, file), element("div", { className: "excerpt" }, ...cells)];
}

function prose([file, innerHTML]) {
  const node = element("div", { className: "prose", innerHTML }); // from Markdown, with any HTML in it escaped
  const children = [...node.querySelectorAll("*")].flatMap((parent) => [...parent.childNodes]);
  for (const child of children) if (child instanceof Text) child.replaceWith(...hatted(child.data));
  return [element("h3", {}, file), node];
}

function drawDialog({ pair, label, part }) {
  const { line, explanation, experiment, test } = formulas[label];
  const explained = [...Object.entries(explanation).flatMap(prose), ...(experiment ? excerpt(experiment) : [])];
  find("#about").textContent = label;
  find("#stated").replaceChildren(...painted(line));
  find("#parts").replaceChildren(...partLinks(pair, label));
  find(`#parts .${part}`).ariaCurrent = "true";
  find("#body").replaceChildren(...(part === "test" ? excerpt(test) : explained));
  if (!dialog.open) dialog.showModal();
  find("#body").scrollTop = 0;
  find("#body").focus();
}

// ---- Following the address

function bringUp(node) {
  scrollBy(0, node.getBoundingClientRect().top - header.offsetHeight - HEADROOM);
}

function show() {
  const before = shown;
  if (location.href.endsWith("#")) history.replaceState(null, "", address(parse("").pair)); // a bare # means the top
  const { pair, label, part, notice } = (shown = parse(location.hash));
  const redrawn = address(pair) !== address(before.pair);
  if (redrawn) {
    drawColumns(pair);
    drawControls(pair);
  }
  document.title = [label, titles(pair), "plainrl"].filter(Boolean).join(" · ");
  find("#notice").textContent = notice;
  for (const link of find("#labels").children) link.ariaCurrent = link.textContent === label ? "true" : null;
  find("#labels").scrollLeft = (find("#labels [aria-current]")?.offsetLeft ?? 0) - 24;
  if (!part) dialog.close();

  for (const node of main.querySelectorAll(".chosen")) node.classList.remove("chosen");
  const chosen = [...main.querySelectorAll(`[data-label="${label}"]`)];
  for (const node of chosen) {
    node.classList.add("chosen");
    node.closest("details")?.setAttribute("open", "");
  }
  const target = chosen.find((node) => node.offsetParent); // a narrow screen shows an identical line only once
  const { top, bottom } = target?.getBoundingClientRect() ?? {};
  const staysPut = !redrawn && (part || before.part) && top >= header.offsetHeight && bottom <= innerHeight;
  if (!staysPut) bringUp(target ?? (main.querySelector(".change:has([data-label])") ?? main));

  if (part) drawDialog(shown);
  else if (target && !chosen.some((node) => node.contains(document.activeElement))) {
    target.querySelector("a").focus({ preventScroll: true });
  }
}

function leaveDialog(event) {
  event.preventDefault();
  location.hash = address(shown.pair, formulas[shown.label].experiment ? null : shown.label);
}

for (const side of SIDES) {
  find(`#${side}`).append(...NAMES.map((name) => new Option(scripts[name].title, name)));
  find(`#${side}`).onchange = () => (location.hash = address(SIDES.map((each) => find(`#${each}`).value)));
}
find("#swap").onclick = () => (location.hash = address(shown.pair.toReversed(), shown.label));
find("#close").onclick = dialog.oncancel = leaveDialog;
dialog.addEventListener("mousedown", (event) => event.target === dialog && leaveDialog(event)); // on the backdrop
find("#labels").addEventListener("click", (event) => event.target.hash === location.hash && show()); // no hashchange
main.addEventListener("mousedown", (event) => {
  main.dataset.selecting = event.target.closest(".left") ? "left" : "right"; // a selection stays in its column
});
const keepClearOfHeader = () => (document.documentElement.style.scrollPaddingTop = `${header.offsetHeight}px`);
new ResizeObserver(keepClearOfHeader).observe(header);
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
show();
