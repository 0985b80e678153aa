// Links and controls change the address, and the page follows the address.
function draw() {
  const filters = address.filters;
  showFilters(filters);
  for (const list of [findings, inventory]) {
    list.filter(filters);
    list.restore(history.state);
    list.show();
  }
  address.keep({ findings: findings.limit(), pods: inventory.limit() });
  address.completeLinks();
  const cluster = filters.get("cluster");
  const finding = address.anchor.startsWith("f-") && !findings.linked() && `finding ${address.anchor.slice(2)}`;
  const absent = finding || (cluster && !data.clusters.includes(cluster) && `cluster ${cluster}`);
  byId("absent").hidden = !absent;
  byId("absent").textContent = absent ? `This report has no ${absent}.` : "";
}

function follow({ scroll }) {
  findings.filter(address.filters);
  if (findings.hidesLinked()) address.set(address.anchor, [], { replace: true });
  draw();
  findings.openLinked();
  address.keep({ typed: "" });
  const target = scroll && byId(address.anchor);
  if (!target) return;
  target.scrollIntoView();
  const heading = target.querySelector("summary, h1, h2, h3") ?? target;
  if (!heading.matches("summary")) heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

let isKeyDown = false;
document.addEventListener("keydown", () => (isKeyDown = true));
document.addEventListener("keyup", () => (isKeyDown = false));

document.addEventListener("input", ({ target: { name, value, type } }) => {
  const filters = address.filters;
  if (value) filters.set(name, value);
  else filters.delete(name);
  // A word, or a run of arrow keys in a list, is one step back, and not one for each key.
  const typed = type === "search" || isKeyDown ? name : "";
  const section = name === "cluster" ? address.anchor || "verdict" : sectionOf(name);
  findings.filter(filters);
  const open = address.anchor.startsWith("f-");
  const anchor = open && findings.hidesLinked() ? "findings" : open && section === "findings" ? address.anchor : section;
  address.set(anchor, filters, { typed, replace: Boolean(typed) && history.state?.typed === typed });
  draw();
});

// A link with a "?" gives all the filters. One without keeps those that are set.
document.addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (byId("sections").matches(":popover-open")) byId("sections").hidePopover();
  const [anchor, query] = href.slice(1).split("?");
  address.set(anchor, query ?? address.filters);
  follow({ scroll: true });
});

addEventListener("popstate", ({ state }) => {
  follow({ scroll: !state });
  if (state?.top !== undefined) requestAnimationFrame(() => scrollTo(0, state.top));
});

for (const each of all(".scripted")) each.hidden = false;
follow({ scroll: true });
document.body.classList.add("ready");
