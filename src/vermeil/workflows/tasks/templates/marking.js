// The marking widget of the crowd task page and of `vermeil annotate`.
// No template literals here: Turkle would take their placeholders for columns.
"use strict";

function addElement(parent, tag, text = "", properties = {}) {
  const element = Object.assign(document.createElement(tag), { textContent: text }, properties);
  return parent.appendChild(element);
}

function addButton(parent, text, title, action) {
  const button = addElement(parent, "button", text, { type: "button", onclick: action });
  if (title) button.title = button.ariaLabel = title;
  return button;
}

// The browser goes by the first letter, which is wrong for a tweet that begins "RT @name".
function textDirection(text) {
  const letters = text.replace(/\bRT\b|@\s?\w+|https?:\S+/g, "").match(/\p{L}/gu) ?? [];
  const script = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
  return 2 * letters.filter((letter) => script.test(letter)).length > letters.length ? "rtl" : "ltr";
}

// Whether a key press belongs to the control that has the focus, and is no shortcut.
function isKeyForControl(event) {
  if (event.target.closest("input:not([type=checkbox]), textarea, select, dialog")) return true;
  return event.key === "Enter" && Boolean(event.target.closest("button, summary, a"));
}

// The key's name in lower case. On a Hebrew or Russian keyboard, a letter goes by its position.
function shortcutKey(event) {
  const isOtherScript = /^[^ -~]$/.test(event.key) && event.code.startsWith("Key");
  return (isOtherScript ? event.code.slice(3) : event.key).toLowerCase();
}

// Marks spans in the element #text, with label buttons in #labels and a list of marks in #marked.
// A span is [start, end, label], and its offsets count code points.
function createMarker(onChange) {
  const [box, labelBar, list] = ["text", "labels", "marked"].map((id) => document.getElementById(id));
  let characters = [];
  let words = [];
  let byLetter = false;
  let palette = []; // every label, in the order of the colours
  let labels = []; // those that can be marked now
  let label = null;
  let marks = []; // in order, and never overlapping
  let nested = []; // given spans that overlap a mark, which are kept as they are
  let earlier = []; // for undo
  let units = []; // {start, end, element, gap}: the words or letters that can be selected
  let cursor = 0;
  let anchor = null; // the unit at which the selection that is being extended began
  let hasMoved = false; // whether the last action was to move the cursor
  let drag = null;

  const slice = (start, end) => characters.slice(start, end).join("");
  const colour = (name) => "colour" + (Math.max(palette.indexOf(name), 0) % 6);
  const overlaps = (span, start, end) => span[0] < end && start < span[1];
  const markAt = (unit) => units[unit] && marks.find((own) => overlaps(own, units[unit].start, units[unit].end));
  const firstUnit = (own) => units.findIndex((unit) => unit.end > own[0]);
  const lastUnit = (own) => units.findLastIndex((unit) => unit.start < own[1]);
  const focus = () => units[cursor]?.element.focus({ preventScroll: true });

  function letterBounds([start, end]) {
    const letters = new Intl.Segmenter().segment(slice(start, end));
    return Array.from(letters, ({ segment }) => (start += Array.from(segment).length));
  }

  // A word is divided wherever a mark begins or ends inside it.
  function divide() {
    const edges = marks.flatMap((own) => own.slice(0, 2));
    const bounds = words.flatMap(([start, end]) => {
      const inner = [...edges, ...(byLetter ? letterBounds([start, end]) : [])];
      const cuts = [...new Set(inner.filter((at) => start < at && at < end))].sort((a, b) => a - b);
      return [start, ...cuts].map((at, i) => [at, cuts[i] ?? end]);
    });
    if (String(bounds) === String(units.map((unit) => [unit.start, unit.end]))) return;
    const [position, hadFocus] = [units[cursor]?.start ?? 0, box.contains(document.activeElement)];
    box.replaceChildren();
    units = bounds.map(([start, end], i) => {
      const gap = addElement(box, "span", slice(i ? bounds[i - 1][1] : 0, start));
      const element = addElement(box, "span", slice(start, end), { tabIndex: -1 });
      element.setAttribute("role", "button");
      element.dataset.unit = i;
      return { start, end, element, gap };
    });
    cursor = Math.max(units.findIndex((unit) => unit.end > position), 0);
    anchor = null;
    if (hadFocus) focus();
  }

  function drawUnits() {
    units.forEach(({ start, element, gap }, i) => {
      const own = markAt(i);
      const look = own ? " marked " + colour(own[2]) : "";
      const [isFirst, isLast] = [-1, 1].map((step) => own && markAt(i + step) !== own);
      const isPending = drag && (i - drag.from) * (i - drag.to) <= 0;
      element.className =
        "word" + look + (isFirst ? " first" : "") + (isLast ? " last" : "") + (isPending ? " pending" : "");
      element.ariaPressed = Boolean(own);
      element.tabIndex = i === cursor ? 0 : -1;
      if (own && palette.length > 1) element.dataset.label = own[2];
      gap.className = own && own[0] < start && !isFirst ? look : "";
    });
  }

  // With these buttons, someone who cannot drag can make any mark.
  function drawList() {
    list.replaceChildren();
    for (const own of marks) {
      const [start, end, name] = own;
      const [text, first, last] = [slice(start, end), firstUnit(own), lastUnit(own)];
      const item = addElement(list, "li", "", { className: colour(name) });
      addElement(item, "span", text, { dir: "auto" });
      if (labels.length > 1) {
        const menu = addElement(item, "select", "", { ariaLabel: "Label of " + text });
        for (const other of labels) addElement(menu, "option", other, { value: other });
        menu.value = name;
        menu.onchange = () => mark(start, end, menu.value);
      }
      addButton(item, "+", "Add the next word to " + text, () => {
        mark(start, markAt(last + 1)?.[1] ?? units[last + 1].end, name);
      }).disabled = last === units.length - 1;
      if (first < last) {
        addButton(item, "÷", "Split the last word off " + text, () => {
          const parts = [[start, units[last - 1].end, name], [units[last].start, end, name]];
          change([...marks.filter((other) => other !== own), ...parts]);
        });
      }
      addButton(item, "×", "Remove " + text, () => unmark(own));
    }
  }

  function drawLabels() {
    labelBar.replaceChildren();
    labels.forEach((name, i) => {
      const button = addButton(labelBar, "", "", () => chooseLabel(name));
      button.className = colour(name);
      button.ariaPressed = name === label;
      addElement(button, "bdi", name);
      if (i < 10) addElement(button, "kbd", String((i + 1) % 10));
    });
  }

  function draw() {
    const hadFocus = list.contains(document.activeElement);
    divide();
    drawUnits();
    drawList();
    if (hadFocus) focus();
    onChange();
  }

  function load(spans) {
    [marks, nested] = [[], []];
    for (const span of [...spans].sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
      (marks.length && marks.at(-1)[1] > span[0] ? nested : marks).push(span);
    }
  }

  function change(spans, kept = nested) {
    earlier.push([...marks, ...nested]);
    load([...spans, ...kept]);
    hasMoved = false;
    draw();
  }

  function mark(start, end, name) {
    const isElsewhere = (other) => !overlaps(other, start, end);
    change([...marks.filter(isElsewhere), [start, end, name]], nested.filter(isElsewhere));
  }

  function unmark(unwanted) {
    anchor = null;
    change(marks.filter((other) => other !== unwanted));
  }

  // A click beside a mark of the chosen label lengthens it, since neighbours are mostly one name.
  function toggle(unit, joins) {
    if (markAt(unit)) return unmark(markAt(unit));
    const [left, right] = [unit - 1, unit + 1].map(markAt).map((own) => joins && own?.[2] === label && own);
    anchor = left ? firstUnit(left) : unit;
    mark(left ? left[0] : units[unit].start, right ? right[1] : units[unit].end, label);
  }

  function extendTo(unit) {
    anchor ??= cursor;
    cursor = unit;
    mark(units[Math.min(anchor, unit)].start, units[Math.max(anchor, unit)].end, label);
  }

  function chooseLabel(name) {
    [label, anchor] = [name, null];
    drawLabels();
    focus();
  }

  function unitUnder(event) {
    const unit = document.elementFromPoint(event.clientX, event.clientY)?.dataset.unit;
    return unit === undefined ? null : Number(unit);
  }

  box.addEventListener("pointerdown", (event) => {
    const unit = unitUnder(event);
    if (unit !== null && event.button === 0) drag = { from: unit, to: unit };
  });
  document.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.to = unitUnder(event) ?? drag.to;
    drawUnits();
  });
  document.addEventListener("pointercancel", () => {
    drag = null;
    drawUnits();
  });
  document.addEventListener("pointerup", (event) => {
    if (!drag) return;
    const { from, to } = drag;
    drag = null;
    if (from !== to) anchor = from;
    if (from !== to || event.shiftKey) return extendTo(to);
    cursor = to;
    toggle(to, true);
  });

  // Returns the unit that a key moves to, or undefined if it is not a key for moving.
  function destination(key) {
    const forward = box.dir === "rtl" ? -1 : 1;
    const starts = marks.map(firstUnit);
    return {
      ArrowRight: cursor + forward,
      ArrowLeft: cursor - forward,
      ArrowDown: starts.find((unit) => unit > cursor) ?? starts[0] ?? cursor,
      ArrowUp: starts.findLast((unit) => unit < cursor) ?? starts.at(-1) ?? cursor,
      Home: 0,
      End: units.length - 1,
    }[key];
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || isKeyForControl(event) || !units.length) return;
    const isInText = box.contains(event.target) || event.target === document.body;
    const unit = destination(event.key);
    const numbered = /^\d$/.test(event.key) ? labels[(Number(event.key) + 9) % 10] : undefined;
    if (unit !== undefined && isInText) {
      const target = Math.max(0, Math.min(units.length - 1, unit));
      if (event.shiftKey) extendTo(target);
      else [cursor, anchor, hasMoved] = [target, null, true];
      drawUnits();
      units[cursor].element.focus();
    } else if (event.key === " " && isInText) toggle(cursor, false);
    else if (["Backspace", "Delete"].includes(event.key) && markAt(cursor)) unmark(markAt(cursor));
    else if (numbered !== undefined) {
      const own = hasMoved && markAt(cursor);
      if (own) mark(own[0], own[1], numbered);
      chooseLabel(numbered);
    } else return;
    event.preventDefault();
  });

  return {
    colour,
    focus,
    spans: () => [...marks, ...nested],
    setSpans: (spans) => change(spans, []),
    canUndo: () => earlier.length > 0,
    undo() {
      if (earlier.length) load(earlier.pop());
      anchor = null;
      draw();
    },
    setByLetter(wanted) {
      byLetter = wanted;
      box.classList.toggle("letters", wanted);
      draw();
    },
    setLabels(wanted, all = wanted) {
      [labels, palette] = [wanted, all];
      if (!labels.includes(label)) label = labels[0];
      drawLabels();
      drawList();
    },
    show(text, wordBounds, spans) {
      [characters, words] = [Array.from(text), wordBounds];
      [earlier, units, cursor, anchor, hasMoved, drag] = [[], [], 0, null, false, null];
      box.replaceChildren();
      box.dir = textDirection(text);
      load(spans);
      draw();
    },
    // Adds a button for each [names, spans], which takes over that answer.
    showChoices(parent, choices, onChoose) {
      parent.replaceChildren();
      for (const [names, spans] of choices) {
        const button = addButton(parent, "", "", () => {
          onChoose(spans);
          focus();
        });
        addElement(button, "strong", names + ": ");
        if (!spans.length) button.append("none here");
        for (const [start, end, name] of spans) {
          const shown = addElement(button, "mark", slice(start, end), { className: colour(name), dir: "auto" });
          if (palette.length > 1) addElement(shown, "small", " " + name);
          button.append(" ");
        }
      }
    },
  };
}
