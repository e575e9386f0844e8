// The annotation page. It moves on from a sentence only once the server has stored the answer.
"use strict";

const HISTORY_PAGE = 50;
const LOST_CONNECTION =
  "The server cannot be reached. If it has stopped, run the same command again and open the address that it shows.";

let setup = null;
let annotator = null;
let item = null; // the sentence on the screen
let revisiting = null; // the label that earlier sentences are being revisited for
let isBusy = false;
let isEstimating = false;
let historyCount = HISTORY_PAGE;
const answered = []; // this tab's answers, for undo

const isOn = (id) => part(id).ariaPressed === "true";
const marker = createMarker(() => {
  part("undo").disabled = !marker.canUndo() && !answered.length;
  if (item && marker.canUndo()) remember(draftKey(), { text: item.text, spans: marker.spans() });
  else if (item) remember(draftKey(), null);
});

// Unsaved marks and the name outlast a reload or a restart. A browser may forbid storing them.
function remember(name, value) {
  try {
    if (value === null) localStorage.removeItem(`${setup.key} ${name}`);
    else localStorage.setItem(`${setup.key} ${name}`, JSON.stringify(value));
  } catch {}
}

function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`${setup.key} ${name}`));
  } catch {
    return null;
  }
}

const draftKey = () => `draft ${item.id} ${item.revision}`;

async function call(action, fields = {}) {
  let response, body;
  try {
    response = await fetch(`api/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ annotator, ...fields }),
      signal: AbortSignal.timeout(60_000),
    });
    body = await response.text();
  } catch {
    throw new Error(LOST_CONNECTION);
  }
  if (!response.ok) throw Object.assign(new Error(body), { status: response.status });
  return JSON.parse(body);
}

// Runs one step at a time, so that a double click cannot answer a sentence that was never seen.
async function step(work) {
  if (isBusy) return;
  part("work").ariaBusy = isBusy = true;
  try {
    await work();
    part("problem").textContent = "";
    refreshPanels();
  } catch (error) {
    part(item ? "problem" : "waiting-text").textContent = error.message;
  } finally {
    part("work").ariaBusy = isBusy = false;
  }
}

function noteFor(shown) {
  if (shown.reasons) return shown.reasons.join("\n") || "The annotators disagree. Choose an answer, or mark your own.";
  const characters = Array.from(shown.text);
  const settled = shown.settled.map(([start, end, label]) => `${characters.slice(start, end).join("")} (${label})`);
  if (settled.length) return `Marked earlier: ${settled.join(", ")}`;
  return shown.blind && shown.status === "open" ? "This sentence comes without suggestions. It measures the tagger." : "";
}

function show(shown, label = null) {
  [item, revisiting] = [shown, label];
  part("work").hidden = !item;
  part("waiting").hidden = Boolean(item);
  if (!item) {
    part("waiting-text").textContent = "Nothing is left. You can still change any answer in the history.";
    part("back").hidden = !answered.length;
    return marker.show("", [], []);
  }
  const draft = recall(draftKey());
  part("banner").hidden = item.status === "open";
  part("mode").textContent = label ? `Revisiting earlier sentences for ${label} alone.` : "Changing an earlier answer.";
  part("flag").ariaPressed = item.flagged;
  part("note").textContent = noteFor(item);
  for (const id of ["before", "after"]) {
    Object.assign(part(id), { textContent: item[id].trim(), dir: textDirection(item[id]) });
  }
  marker.show(item.text, item.words, item.spans);
  marker.setLabels(item.labels, item.all_labels);
  marker.showChoices(part("choices"), item.choices ?? [], marker.setSpans);
  setByLetter(false);
  if (draft?.text === item.text) marker.setSpans(draft.spans.filter((span) => item.labels.includes(span[2])));
  marker.focus();
  part("text").scrollIntoView({ block: "nearest" });
}

async function advance(label = null, after = 0) {
  const earlier = label && (await call("revisit", { label, after }));
  if (earlier) show(earlier, label);
  else show(await call("current"));
}

async function save(spans) {
  const { id, revision, labels } = item;
  try {
    const saved = await call("answer", { id, revision, labels, spans, flagged: isOn("flag") });
    remember(draftKey(), null);
    if (saved.revision !== revision) {
      answered.push({ id, revision: saved.revision, before: revision, labels, spans: marker.spans(), revisiting });
    }
    item.revision = saved.revision;
  } catch (error) {
    if (error.status !== 409) throw new Error(`Not saved, but your marks are kept. ${error.message}`);
    const [mine, other] = [marker.spans(), await call("item", { id })];
    show({ ...other, labels, spans: mine }, revisiting);
    marker.setSpans(other.spans.filter((span) => labels.includes(span[2])));
    throw new Error(`${error.message} That answer is shown now. Undo brings back your marks.`);
  }
  await advance(revisiting, id);
}

async function undoAnswer() {
  const last = answered.pop();
  let restored;
  try {
    restored = await call("undo", { id: last.id, revision: last.revision });
  } catch (error) {
    if (error.status !== 409) answered.push(last);
    throw error;
  }
  const previous = answered.find((own) => own.id === last.id && own.revision === last.before);
  if (previous) previous.revision = restored.revision;
  show({ ...restored, labels: last.labels, spans: last.spans }, last.revisiting);
}

function setByLetter(wanted) {
  part("letters").ariaPressed = wanted;
  marker.setByLetter(wanted);
}

// The panels are only informative, so a failure here is left for the next answer to report.
function refreshPanels() {
  const revisit = (label) => step(() => advance(label));
  call("status").then((status) => drawStatus(status, marker.colour, revisit), () => {});
  if (!part("history").hidden) refreshHistory();
  if (setup.review || isEstimating || part("progress").hidden) return;
  isEstimating = true;
  call("progress").then(drawProgress, () => {}).finally(() => (isEstimating = false));
}

function refreshHistory() {
  const open = (id) => step(async () => show(await call("item", { id })));
  const more = () => ((historyCount += HISTORY_PAGE), refreshHistory());
  call("history", { count: historyCount, only: part("only").value }).then(
    (history) => drawHistory(history, marker.colour, open, more),
    (error) => (part("answers").textContent = error.message),
  );
}

function openPanel(name) {
  for (const button of document.querySelectorAll("[data-panel]")) {
    button.ariaPressed = button.dataset.panel === name;
    part(button.dataset.panel).hidden = button.dataset.panel !== name;
  }
  if (name === "search") part("query").focus();
}

function ask(question, value, accept) {
  part("question").textContent = question;
  part("ask-problem").textContent = "";
  part("reply").value = value;
  part("ask-form").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await accept(part("reply").value.trim());
      part("ask").close();
      marker.focus();
      refreshPanels();
    } catch (error) {
      part("ask-problem").textContent = error.message;
    }
  };
  part("ask").showModal();
  part("reply").select();
}

async function workAs(name) {
  const first = await call("current", { annotator: name });
  part("who").textContent = annotator = name;
  answered.length = 0;
  show(first);
}

function askName() {
  ask("Your name, as the answers will record it", annotator ?? "", async (name) => {
    await workAs(name);
    remember("name", { name, insteadOf: setup.annotator });
  });
}

async function addLabel(label) {
  const labels = await call("add_label", { label });
  if (item.status === "open") item.labels = labels;
  marker.setLabels(item.labels, labels);
}

const actions = {
  accept: () => step(() => save(marker.spans())),
  skip: () => step(() => (revisiting ? advance(revisiting, item.id) : save(null))),
  undo: () => (marker.canUndo() ? marker.undo() : step(undoAnswer)),
  back: () => step(undoAnswer),
  leave: () => step(advance),
  flag: () => (part("flag").ariaPressed = !isOn("flag")),
  letters: () => setByLetter(!isOn("letters")),
};
for (const [id, action] of Object.entries(actions)) {
  part(id).onclick = (event) => {
    if (id !== "accept" || event.detail !== 2) action(); // Half of a double click is no answer.
    marker.focus();
  };
}
part("who").onclick = askName;
part("add-label").onclick = () => ask("The new label", "", addLabel);
part("cancel").onclick = () => part("ask").close();
part("only").onchange = refreshHistory;
for (const button of document.querySelectorAll("[data-panel]")) {
  button.onclick = () => (openPanel(button.dataset.panel), refreshPanels());
}
part("search-form").onsubmit = (event) => {
  event.preventDefault();
  const take = (unit, button) => step(async () => (show(await call("take", { unit })), button.remove()));
  call("search", { query: part("query").value }).then(
    (hits) => drawHits(hits, take),
    (error) => (part("hits").textContent = error.message),
  );
};

document.addEventListener("keydown", (event) => {
  const [key, isCommand] = [shortcutKey(event), event.ctrlKey || event.metaKey];
  if (key === "escape" && event.target === part("query")) return marker.focus();
  if (isKeyForControl(event) || event.altKey || (isCommand && key !== "z")) return;
  const id = { enter: "accept", s: "skip", f: "flag", l: "letters", u: "undo", z: "undo", escape: "leave" }[key];
  if (key === "n" && item) marker.setSpans([]);
  else if (!id) return;
  else if (!event.repeat && (item || id === "undo")) part(id).click();
  event.preventDefault();
});

openPanel("progress");
step(async () => {
  setup = await call("setup");
  document.body.classList.toggle("review", setup.review);
  document.title = `${setup.folder} · Vermeil`;
  part("folder").textContent = setup.folder;
  part("guidelines").textContent =
    setup.guidelines || "To show your guidelines here, start the command with --guidelines FILE.";
  const chosen = recall("name");
  const name = chosen && chosen.insteadOf === setup.annotator ? chosen.name : setup.annotator;
  if (name) return workAs(name);
  part("who").textContent = "Give your name";
  part("waiting-text").textContent = "Give your name to begin.";
  askName();
});
