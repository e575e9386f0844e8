// Draws the side panels from the server's replies. Users' text only ever becomes `textContent`.
"use strict";

const part = (id) => document.getElementById(id);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const points = (share) => Math.round(100 * share);

function emptied(id) {
  part(id).replaceChildren();
  return part(id);
}

function addMarkedText(parent, text, spans, colour) {
  const characters = Array.from(text);
  let done = 0;
  for (const [start, end, label] of spans) {
    if (start < done || start >= characters.length) continue;
    parent.append(characters.slice(done, start).join(""));
    const properties = label ? { className: colour(label), title: label } : {};
    addElement(parent, "mark", characters.slice(start, (done = end)).join(""), properties);
  }
  parent.append(characters.slice(done).join(""));
  parent.dir = textDirection(text);
}

const dismissed = new Set();

function drawStatus(status, colour, onRevisit) {
  const sentences = counted(status.total ?? status.sentences, "sentence");
  part("tally").textContent = "total" in status ? `${status.sentences} of ${sentences}` : sentences;

  const messages = emptied("messages");
  for (const message of status.messages.filter((own) => !dismissed.has(own))) {
    const row = addElement(messages, "li", message);
    addButton(row, "×", "Dismiss", () => (dismissed.add(message), row.remove()));
  }

  const table = emptied("counts");
  const most = Math.max(1, ...status.counts.map(([, count]) => count));
  for (const [label, count] of status.counts) {
    const row = addElement(table, "tr");
    addElement(row, "th", label, { scope: "row" });
    const bar = addElement(addElement(row, "td"), "div", "", { className: colour(label) });
    bar.style.width = `${(100 * count) / most}%`;
    addElement(row, "td", count.toLocaleString("en"));
  }

  const revisits = emptied("revisits");
  for (const [label, count] of status.unasked ?? []) {
    addButton(revisits, `Revisit ${counted(count, "sentence")} for ${label}`, "", () => onRevisit(label));
  }
  const people = status.annotators.map(([name, count]) => `${name}: ${counted(count, "sentence")}`);
  part("people").textContent = people.length > 1 ? people.join(" · ") : "";

  const steps = emptied("next-step");
  for (const step of status.next_step) {
    const cut = step.indexOf(": ");
    addElement(steps, "p", step.slice(0, cut + 1));
    addElement(steps, "code", step.slice(cut + 2));
  }
}

function drawProgress({ curve, advice, blind_sentences: sample, reliance }) {
  const [estimate, last] = [emptied("estimate"), curve.at(-1)];
  if (last) {
    addElement(estimate, "strong", points(last.f1));
    const interval = `95% interval ${points(last.low)} to ${points(last.high)}\non ${counted(sample, "random sentence")}`;
    addElement(estimate, "span", interval, { className: "hint" });
  }
  drawCurve(emptied("curve"), curve);
  part("advice").textContent = advice;
  part("reliance").className = reliance?.is_excessive ? "excessive" : "hint";
  part("reliance").textContent = reliance
    ? `You agree with the model ${points(reliance.shown)}% of the time with suggestions, and ${points(reliance.hidden)}% without.` +
      (reliance.is_excessive ? " You may be accepting wrong suggestions, so check them more closely." : "")
    : "";
}

function drawCurve(parent, curve) {
  if (curve.length < 2) return;
  const add = (to, tag, attributes, text = "") => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return Object.assign(to.appendChild(element), { textContent: text });
  };
  const summary = curve.map((point) => `${points(point.f1)} after ${point.sentences}`).join(", ");
  const svg = add(parent, "svg", { viewBox: "0 0 320 126", role: "img", "aria-label": `Learning curve: F1 ${summary} sentences` });
  const x = (point) => 26 + (280 * point.sentences) / curve.at(-1).sentences;
  const y = (share) => 98 - 90 * share;
  const path = (key, list) => list.map((point) => `${x(point)},${y(point[key])}`).join(" ");
  for (const share of [0, 0.5, 1]) {
    add(svg, "line", { x1: 26, x2: 310, y1: y(share), y2: y(share) });
    add(svg, "text", { x: 21, y: y(share) + 3, "text-anchor": "end" }, points(share));
  }
  add(svg, "polygon", { points: `${path("high", curve)} ${path("low", [...curve].reverse())}` });
  add(svg, "polyline", { points: path("f1", curve) });
  for (const point of curve) {
    add(svg, "circle", { cx: x(point), cy: y(point.f1), r: 3 });
    add(svg, "text", { x: x(point), y: 111, "text-anchor": "middle" }, point.sentences);
  }
  add(svg, "text", { x: 166, y: 123, "text-anchor": "middle" }, "sentences trained on");
}

function drawHistory({ rows, total }, colour, onOpen, onMore) {
  const list = emptied("answers");
  if (!rows.length) addElement(list, "p", "There are none yet.", { className: "hint" });
  for (const row of rows) {
    const button = addButton(list, "", "", () => onOpen(row.id));
    if (row.flagged) addElement(button, "small", "Flagged");
    if (row.status === "skipped") addElement(button, "small", "Skipped");
    addMarkedText(button, row.text, row.spans, colour);
  }
  if (rows.length < total) addButton(list, `Show more of the ${total.toLocaleString("en")}`, "", onMore);
}

function drawHits(hits, onTake) {
  const list = emptied("hits");
  const hint = hits.length ? "Choose a sentence to annotate it." : "No unseen sentence has that.";
  addElement(list, "p", hint, { className: "hint" });
  for (const { unit, text, start, end } of hits) {
    const button = addButton(list, "", "", () => onTake(unit, button));
    addMarkedText(button, text, [[start, end]]);
  }
}
