// The address is the page's only state: #anchor?filter=value. An anchor f-ID is the open finding.
const address = {
  get anchor() {
    return location.hash.slice(1).split("?")[0];
  },
  get filters() {
    return new URLSearchParams(location.hash.split("?").slice(1).join("?"));
  },
  href(anchor, filters) {
    const query = String(new URLSearchParams(filters));
    return `#${anchor}${query && "?"}${query}`;
  },
  // Each entry gets a state, which tells going back to it from following a new link.
  set(anchor, filters, { replace = false, typed = "" } = {}) {
    history[replace ? "replaceState" : "pushState"]({ typed }, "", this.href(anchor, filters));
  },
};
