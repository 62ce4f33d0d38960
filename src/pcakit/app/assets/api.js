// Requests to the server, which holds all of the state.

import { getElement } from "./dom.js";

const OFFLINE_MESSAGE = "The app is not running. Start it again with: pcakit app";

let onState;
let queue = Promise.resolve();
let latestPoll = 0;

export const setup = await (await fetch("setup")).json();

export function watchState(callback) {
  onState = callback;
  pollState();
}

export function sendAction(name, body = {}) {
  enqueueRequest(`actions/${name}`, { method: "POST", body: JSON.stringify(body) });
}

export const setOptions = (changes) => sendAction("options", { changes });

export function uploadFile(purpose, file) {
  if (file.size > setup.uploadLimit.bytes) return showError(setup.uploadLimit.message);
  getElement("progress-label").textContent = "Opening the file";
  getElement("progress").hidden = false;
  const query = new URLSearchParams({ name: file.name });
  enqueueRequest(`files/${purpose}?${query}`, { method: "PUT", body: file });
}

function showError(message) {
  Object.assign(getElement("request-error"), { textContent: message, hidden: !message });
}

/** Changes reach the server in order. A state from between two of them would revert a control. */
function enqueueRequest(url, settings) {
  const poll = ++latestPoll;
  queue = queue.then(async () => {
    try {
      const response = await fetch(url, settings);
      showError(response.ok ? "" : await response.text());
    } catch {
      showError(settings.method === "PUT" ? "The file could not be sent." : OFFLINE_MESSAGE);
    }
    if (poll === latestPoll) pollState();
  });
}

/** Follow the work until it ends, or until a newer change takes over. */
async function pollState() {
  const poll = ++latestPoll;
  for (let isBusy = true; isBusy; ) {
    const state = await fetch("state").then((response) => response.json()).catch(() => null);
    if (poll !== latestPoll) return;
    if (!state) return showError(OFFLINE_MESSAGE);
    onState(state);
    isBusy = state.isBusy;
  }
}
