// Filters the passages. The state is kept in the address, so that Back and shared links restore it.
// The filters stay hidden where this does not run, as in a notebook.

// Returns a character without its case, its accents and its style of quote or dash.
function fold(character) {
  return character
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\u0300-\u036f\u00ad\u200b]/g, "")
    .replace(/[‘’‚ʼ]/g, "'")
    .replace(/[“”„«»]/g, '"')
    .replace(/[‐‑–—−]/g, "-")
    .replace(/ς/g, "σ")
    .replace(/\s/g, " ");
}

// Returns the folded text, and for each of its characters the offset that it came from.
function searchable(text) {
  const pieces = [];
  const offsets = [];
  let offset = 0;
  for (const character of text) {
    const piece = character > " " && character <= "~" ? character.toLowerCase() : fold(character);
    if (piece && !(piece === " " && pieces.at(-1) === " ")) {
      pieces.push(piece);
      for (let i = 0; i < piece.length; i++) offsets.push(offset);
    }
    offset += character.length;
  }
  return { folded: pieces.join(""), offsets: [...offsets, offset] };
}

// Wraps ranges of an element's text, which may run across its underlines.
function highlight(element, ranges) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let offset = 0; walker.nextNode(); offset += walker.currentNode.length) {
    nodes.push([walker.currentNode, offset]);
  }
  for (const [node, offset] of nodes) {
    for (const [start, end] of [...ranges].reverse()) {
      const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, node.length)];
      if (from >= to) continue;
      node.splitText(to);
      const found = node.splitText(from);
      const hit = Object.assign(document.createElement("span"), { className: "hit" });
      found.replaceWith(hit);
      hit.append(found);
    }
  }
}

function clearHighlights(list) {
  for (const hit of list.querySelectorAll(".hit")) {
    const parent = hit.parentNode;
    hit.replaceWith(...hit.childNodes);
    parent.normalize();
  }
}

// Returns each passage's matches. A group is searched whole, since a line break may end a passage.
function findInGroup(group, words) {
  group.index ??= searchable(group.texts.join("\n"));
  const { folded, offsets } = group.index;
  const matches = [];
  for (let at = folded.indexOf(words); at >= 0; at = folded.indexOf(words, at + words.length)) {
    matches.push([offsets[at], offsets[at + words.length]]);
  }
  let next = 0;
  return group.texts.map((text) => {
    const first = next;
    next += text.length + 1;
    const own = matches.filter(([start, end]) => start < next - 1 && end > first);
    return own.map(([start, end]) => [start - first, end - first]);
  });
}

function setUpFilters(form) {
  const { label, disputed, search, shown } = form.elements;
  const list = form.parentElement;
  const [more, close] = [".more", ".close"].map((name) => list.querySelector(name));
  const step = Number(form.dataset.step) || Infinity;
  const groups = [...list.querySelectorAll(".group")].map((element) => {
    const passages = [...element.querySelectorAll(".passage")];
    const texts = passages.map((passage) => passage.querySelector(".text").textContent);
    const [title, link] = [element.querySelector("h3"), document.createElement("a")];
    link.append(...(title?.childNodes ?? []));
    title?.append(link);
    return { element, passages, texts, link };
  });
  const total = Number(form.dataset.total) || list.querySelectorAll(".passage").length;
  const readState = () => new URLSearchParams(location.hash.slice(1));

  function addressWith(changes) {
    const state = readState();
    for (const [name, value] of Object.entries(changes)) {
      if (value) state.set(name, value);
      else state.delete(name);
    }
    return `#${state}`;
  }

  function apply() {
    const state = readState();
    const opened = groups[state.get("document") - 1];
    const limit = Number(state.get("show")) || step;
    const wanted = (label.value ? `[data-label="${label.value}"]` : "") + (disputed?.checked ? ".disputed" : "");
    const words = searchable(search.value).folded.trim();
    let [matching, visible] = [0, 0];
    clearHighlights(list);
    groups.forEach((group, number) => {
      const matches = words ? findInGroup(group, words) : [];
      group.passages.forEach((passage, i) => {
        const passes = (!wanted || passage.querySelector(`mark${wanted}`)) && (!words || matches[i].length);
        passage.hidden = opened ? group !== opened : !passes || ++matching > limit;
        if (passage.hidden) return;
        visible++;
        if (words) for (const text of passage.querySelectorAll(".text")) highlight(text, matches[i]);
      });
      group.element.hidden = group.passages.every((passage) => passage.hidden);
      group.link.setAttribute("href", addressWith({ document: number + 1 }));
    });
    for (const mark of list.querySelectorAll("mark")) {
      mark.classList.toggle("muted", label.value !== "" && mark.dataset.label !== label.value);
    }
    shown.value = `${visible.toLocaleString("en")} of ${total.toLocaleString("en")} sentences`;
    more.hidden = matching <= limit;
    more.textContent = `Show ${Math.min(step, matching - limit)} more`;
    close.hidden = !opened;
    close.href = addressWith({ document: "" });
  }

  function change(changes) {
    history.replaceState(null, "", addressWith(changes));
    apply();
  }

  function restore() {
    const state = readState();
    label.selectedIndex = Math.max([...label.options].findIndex((own) => own.value && own.text === state.get("label")), 0);
    if (disputed) disputed.checked = state.has("disputed");
    search.value = state.get("find") ?? "";
    apply();
    if (state.has("document")) form.scrollIntoView();
  }

  form.addEventListener("input", () => {
    const name = label.value && label.selectedOptions[0].text;
    change({ label: name, disputed: disputed?.checked, find: search.value, document: "", show: "" });
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => change({ show: (Number(readState().get("show")) || step) + step }));
  addEventListener("hashchange", restore);
  form.hidden = false;
  restore();
}

document.querySelectorAll(".filters").forEach(setUpFilters);
