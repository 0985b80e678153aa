"use strict";
(async () => {
  const PAGE = 500;
  const FIELDS = ["id", "severity", "rule", "pool", "namespace", "cluster", "status", "change", "name", "pods", "html"];
  const byId = (id) => document.getElementById(id);
  const list = byId("list");
  const facets = [...document.querySelectorAll("[data-facet]")];

  async function unpack(text) {
    if (!text) return [];
    const binary = atob(text);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  const inline = [...list.children];
  const findings = JSON.parse(byId("index").textContent)
    .concat(await unpack(byId("packed").textContent))
    .map((values, position) => {
      const finding = { position, element: inline[position] };
      FIELDS.forEach((field, i) => (finding[field] = values[i]));
      return finding;
    });

  // The packed HTML comes from the same escaping template as the rest of the page.
  function element(finding) {
    if (!finding.element) {
      const template = document.createElement("template");
      template.innerHTML = finding.html;
      finding.element = template.content.firstElementChild;
    }
    return finding.element;
  }

  const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'" };
  function text(finding) {
    finding.text ??= (finding.html ?? finding.element.innerHTML)
      .replace(/<[^>]*>/g, " ")
      .replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity)
      .toLowerCase();
    return finding.text;
  }

  function has(finding, facet, value) {
    if (facet === "status" && value === "new") return finding.status === "open" && finding.change === "new";
    return finding[facet] === value;
  }

  function order(key) {
    if (key === "pods") return (a, b) => b.pods - a.pods;
    return (a, b) => (a[key] > b[key]) - (a[key] < b[key]);
  }

  let matching = findings;
  let limit = PAGE;

  function show() {
    const shown = matching.slice(0, limit);
    if (shown.length !== list.children.length || shown.some((f, i) => f.element !== list.children[i])) {
      const rows = document.createDocumentFragment();
      for (const finding of shown) rows.append(element(finding));
      list.replaceChildren(rows);
    }
    byId("more").hidden = shown.length === matching.length;
    const number = (n) => n.toLocaleString("en");
    const first = shown.length < matching.length ? `, showing the first ${number(shown.length)}` : "";
    byId("shown").textContent = `${number(matching.length)} of ${number(findings.length)} findings${first}`;
  }

  function filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = facets.filter((select) => select.value).map((select) => [select.dataset.facet, select.value]);
    matching = findings
      .filter((f) => chosen.every(([facet, value]) => has(f, facet, value)) && words.every((w) => text(f).includes(w)))
      .sort(order(byId("sort").value));
    limit = PAGE;
    show();
  }

  function reset(values = {}) {
    byId("search").value = values.search ?? "";
    for (const select of facets) select.value = values[select.dataset.facet] ?? "";
    filter();
  }

  function follow() {
    const finding = findings.find((each) => `#f-${each.id}` === location.hash);
    if (!finding) return;
    if (!element(finding).isConnected) reset({ search: finding.id });
    finding.element.open = true;
    finding.element.scrollIntoView();
    finding.element.firstElementChild.focus({ preventScroll: true });
  }

  async function copy(button) {
    const fix = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(fix.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(fix);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  document.querySelector(".filters").addEventListener("input", filter);
  byId("more").addEventListener("click", () => {
    limit += PAGE;
    show();
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches(".copy")) copy(target);
    const tile = target.closest("[data-severity]");
    if (tile) reset({ severity: tile.dataset.severity, status: "open" });
  });
  addEventListener("hashchange", follow);

  // On paper, nothing can be clicked open.
  let opened = [];
  addEventListener("beforeprint", () => {
    limit = Infinity;
    show();
    opened = [...document.querySelectorAll("details:not([open])")];
    for (const details of opened) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of opened) details.open = false;
    filter();
  });

  document.querySelector(".filters").hidden = !findings.length;
  filter();
  follow();
})();
