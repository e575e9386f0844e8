// No template literals here: Turkle would take their placeholders for columns.
(() => {
  const part = (id) => document.getElementById(id);
  const column = (name) => decodeURIComponent(part("task").dataset[name]);
  const { words, suggested, choices } = JSON.parse(column("detail"));
  const isUnaccepted = location.search.includes("assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE");
  const [none, submit] = [part("none"), part("submitButton")];
  let cleared = []; // the marks that "None here" took away

  const marker = createMarker(() => {
    const spans = marker.spans();
    if (spans.length) none.checked = false;
    part("spans").value = JSON.stringify(spans);
    part("undo").disabled = !marker.canUndo();
    const isAnswered = spans.length > 0 || none.checked;
    submit.disabled = isUnaccepted || !isAnswered;
    part("status").textContent = isUnaccepted
      ? "Accept the task before you answer."
      : !isAnswered
        ? "Mark something, or tick “None here”."
        : none.checked && cleared.length
          ? "Untick “None here” to get your marks back."
          : "";
  });

  // A worker cannot see or remove a span that lies inside another, so it is left out.
  function withoutOverlaps(spans) {
    let reach = 0;
    return spans.filter(([start, end]) => start >= reach && (reach = end));
  }

  none.onchange = () => {
    const restored = none.checked ? [] : cleared;
    cleared = marker.spans();
    marker.setSpans(restored);
  };
  part("undo").onclick = () => {
    none.checked = false;
    marker.undo();
    marker.focus();
  };
  submit.addEventListener("click", () => {
    if (!submit.form) part("status").textContent = "This is a preview, so the answer is not sent anywhere.";
  });

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || isKeyForControl(event)) return;
    const control = { enter: submit, n: none, u: part("undo") }[shortcutKey(event)];
    if (!control) return;
    event.preventDefault();
    if (!event.repeat) control.click();
  });

  for (const id of ["before", "after"]) {
    Object.assign(part(id), { textContent: column(id), dir: textDirection(column(id)) });
  }
  marker.setLabels(Array.from(part("labels").children, (name) => name.dataset.label));
  marker.show(column("text"), words, withoutOverlaps(suggested));
  marker.showChoices(part("choices"), choices, (spans) => {
    [none.checked, cleared] = [!spans.length, marker.spans()];
    marker.setSpans(withoutOverlaps(spans));
  });
  marker.focus();
  // Turkle's own page may take the focus as it finishes loading, and the keys with it.
  addEventListener("load", () => setTimeout(() => document.hasFocus() || marker.focus()));
})();
