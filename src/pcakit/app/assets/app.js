// Draw the server's state, and send it what the user does.

import { sendAction, uploadFile, watchState } from "./api.js";
import { renderColumns } from "./columns.js";
import { renderControls } from "./controls.js";
import { createButton, createElement, createTable, getElement, renderChildren, setEnabled, watchFileInput } from "./dom.js";
import { renderReport } from "./report.js";

const NOTICE_PREFIXES = { stop: "Stopped: ", caution: "Caution: ", note: "" };

let resultId;

function renderState(state) {
  document.title = state.fileName ? `${state.fileName} – pcakit` : "pcakit";
  getElement("file-name").textContent = state.fileName ?? "";
  getElement("start").hidden = Boolean(state.fileName);
  getElement("workspace").hidden = !state.fileName;
  setEnabled(getElement("undo"), state.canUndo);
  setEnabled(getElement("redo"), state.canRedo);
  renderProgress(state);
  renderReport(state);
  if (!state.fileName) return;
  renderControls(state);
  if (state.table || !state.isBusy) renderColumns(state.table ?? { columns: [] });
  // While the work goes on, what is there stays, so that the page does not jump.
  for (const id of ["notices", "outputs", "scoring"]) getElement(id).inert = state.isBusy;
  if (state.isBusy) return;
  renderNotices(getElement("notices"), state.notices, "options");
  renderOutputs(state.result);
  renderScoring(state.result && state.scoring);
}

function renderProgress({ isBusy, progress }) {
  getElement("progress").hidden = !isBusy;
  getElement("progress-label").textContent = progress?.label ?? "Working";
  const bar = document.querySelector("progress");
  if (progress?.total) bar.value = progress.completed / progress.total;
  else bar.removeAttribute("value");
}

function renderNotices(container, notices, action) {
  renderChildren(container, notices, () => {
    const elements = notices.map(({ kind, text, remedies }) =>
      createElement(
        "div",
        { className: `notice ${kind}`, role: kind === "stop" ? "alert" : null },
        createElement("p", {}, createElement("b", {}, NOTICE_PREFIXES[kind]), text),
        ...remedies.map(({ label, keywords }) => createButton(label, () => sendAction(action, { changes: keywords }))),
      ),
    );
    if (notices[0]?.kind === "stop") queueMicrotask(() => elements[0].scrollIntoView({ block: "nearest" }));
    return elements;
  });
}

function renderOutputs(result) {
  getElement("outputs").hidden = !result;
  if (!result) return;
  resultId = result.id;
  getElement("command").textContent = result.command;
  getElement("python").textContent = result.python;
  updateDownloadLinks();
}

function updateDownloadLinks() {
  for (const link of document.querySelectorAll("[data-download]")) {
    link.href = `downloads/${resultId}/${link.dataset.download}?figures=${getElement("figure-format").value}`;
  }
}

function renderScoring(scoring) {
  getElement("scoring").hidden = !scoring;
  if (!scoring) return;
  renderNotices(getElement("scoring-notices"), scoring.notices, "scoring-options");
  getElement("scores").hidden = !scoring.rows;
  if (!scoring.rows) return;
  getElement("scoring-summary").textContent = scoring.summary;
  const rows = scoring.rows.map(([name, ...cells]) => [name, ...cells.map(formatCell)]);
  getElement("score-table").replaceChildren(createTable(scoring.headings, rows));
}

function formatCell(cell) {
  const isFraction = cell?.includes(".") && Number.isFinite(Number(cell));
  return isFraction ? Number(cell).toPrecision(4) : cell;
}

for (const action of ["undo", "redo", "cancel", "example"]) {
  getElement(action).onclick = () => sendAction(action);
}
for (const button of document.querySelectorAll(".open-file")) {
  button.onclick = () => getElement("data-file").click();
}
getElement("score").onclick = () => getElement("new-rows-file").click();
getElement("figure-format").onchange = updateDownloadLinks;
watchFileInput(getElement("data-file"), (file) => uploadFile("data", file));
watchFileInput(getElement("new-rows-file"), (file) => uploadFile("new-rows", file));

window.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
window.ondragleave = () => document.body.classList.remove("dragging");
window.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  uploadFile("data", event.dataTransfer.files[0]);
};
window.onkeydown = (event) => {
  const isTyping = event.target.matches?.("input:not([type=checkbox])");
  if ((event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z" && !isTyping) {
    event.preventDefault();
    sendAction(event.shiftKey ? "redo" : "undo");
  }
};

watchState(renderState);
