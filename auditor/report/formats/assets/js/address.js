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
    const href = this.href(anchor, filters);
    if (replace || href === location.hash) return history.replaceState({ typed }, "", href);
    this.keep({ top: scrollY }); // the browser would go back there before the lists are as long again
    history.pushState({ typed }, "", href);
  },
  // What Back must bring back, apart from the address.
  keep(state) {
    history.replaceState({ ...history.state, ...state }, "");
  },
  // A link without a "?" keeps the filters that are set, also when its address is copied.
  completeLinks(within = document) {
    const filters = this.filters;
    for (const link of all("a[data-anchor], a[href^='#']:not([href*='?'])", within)) {
      link.dataset.anchor ??= link.getAttribute("href").slice(1);
      link.setAttribute("href", this.href(link.dataset.anchor, filters));
    }
  },
};
