// Draws stale charts one at a time, always from the latest state, so that redraws never queue.
// The body has the attribute data-drawn while none is stale.

import { isEmbedded, state } from "./state.js";

// An embedding frame may be as tall as this page, so the screen is its parent's.
function isOnScreen({ element }) {
  const offset = isEmbedded ? frameElement.getBoundingClientRect().top : 0;
  const { top, bottom } = element.getBoundingClientRect();
  return bottom + offset > 0 && top + offset < (isEmbedded ? parent : window).innerHeight;
}

// Returns a function that starts drawing, unless that is under way.
export function createScheduler(views, afterRender) {
  const { body } = document; // an embedding page may rewrite the document while a timer is pending
  let isRunning = false;

  function findStale() {
    const stale = views.filter((view) => view.element.clientWidth && view.isStale);
    // An embedded page is soon replaced, and drawing what nobody sees would delay the next one.
    const isNeeded = (view) => !isEmbedded || state.isPrinting || view === views[0];
    return stale.find(isOnScreen) ?? stale.find(isNeeded);
  }

  function renderNext() {
    const view = findStale();
    try {
      view?.render();
      if (view) afterRender(view);
    } catch (error) {
      reportError(error); // the other charts are still drawn
    }
    return view;
  }

  function renderUntilDone() {
    isRunning = Boolean(renderNext());
    if (isRunning) setTimeout(renderUntilDone);
    else body.dataset.drawn = "yes";
  }

  return function scheduleRender() {
    while (state.isPrinting && renderNext()); // a browser prints as soon as this handler returns
    if (isRunning) return;
    isRunning = true;
    delete body.dataset.drawn;
    queueMicrotask(renderUntilDone); // after the handler that changed the state, often Plotly's
  };
}
