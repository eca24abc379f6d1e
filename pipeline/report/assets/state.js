// What the reader has chosen. It lives in the URL's fragment, so reloading, going back and links keep it.

const STATE_KEYS = ["graph", "window", "level", "group", "node", "change"];

function readState() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(STATE_KEYS.map((key) => [key, parameters.get(key)]));
}

const formatState = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== null))}`;
const formatWindowKey = (start) => new Date(start).toISOString().replace(".000", "");

// The graph and window on the page are always named, since next week's report opens at another.
const shownState = {};

function navigate(changes, isReplacement = false) {
  const fragment = formatState({ ...readState(), ...shownState, ...changes });
  if (fragment !== location.hash) history[isReplacement ? "replaceState" : "pushState"](null, "", fragment);
  dispatchEvent(new Event("popstate"));
}
