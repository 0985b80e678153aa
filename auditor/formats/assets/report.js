"use strict";
(async () => {
  const PAGE = 500;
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

  // A row has one finding, or several that differ only in their pool.
  const inline = [...list.children];
  const index = JSON.parse(byId("index").textContent);
  const rows = index.rows
    .concat(await unpack(byId("packed").textContent))
    .map(([severity, rule, namespace, cluster, status, name, parts, html], position) => {
      const findings = parts.map(([id, pool, change, pods, html]) => ({
        id, pool, change, pods, html, element: inline[position] && byId(`f-${id}`),
      }));
      return { severity, rule, namespace, cluster, status, name, findings, html, position, element: inline[position] };
    });
  const total = (rows, key) => rows.reduce((sum, row) => sum + row[key].length, 0);
  const number = (n) => n.toLocaleString("en");
  const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

  // Of a row or a finding. The packed HTML comes from the same escaping template as the rest of the page.
  function element(owner) {
    if (!owner.element) {
      const template = document.createElement("template");
      template.innerHTML = owner.html;
      owner.element = template.content.firstElementChild;
    }
    return owner.element;
  }

  const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'" };
  function plain(html) {
    return html
      .replace(/<[^>]*>/g, " ")
      .replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity)
      .toLowerCase();
  }

  function text(row, finding) {
    if (row.findings.length === 1) return (finding.text ??= plain(row.html || row.element.innerHTML));
    row.text ??= plain((row.html || row.element.firstElementChild.innerHTML).split('<span class="kind pools">')[0]);
    return (finding.text ??= row.text + plain(finding.html || finding.element.innerHTML));
  }

  function test(facet, value) {
    if (facet === "status" && value === "new") return (row, f) => row.status === "open" && f.change === "new";
    if (facet !== "pool") return (row) => row[facet] === value;
    // A family's findings bear on each member, and a member's on its family.
    const related = new Map();
    for (const [cluster, name, family] of index.members) {
      if (!related.has(cluster)) related.set(cluster, new Set());
      if (value === name || value === family) related.get(cluster).add(name).add(family);
    }
    return (row, f) => f.pool === value || related.get(row.cluster)?.has(f.pool);
  }

  function pods(row) {
    if (row.findings.length === 1) return row.findings[0].pods;
    return (row.pods ??= new Set(row.matching.flatMap((f) => f.pods)).size);
  }

  function order(key) {
    if (key === "pods") return (a, b) => pods(b) - pods(a);
    return (a, b) => (a[key] > b[key]) - (a[key] < b[key]);
  }

  // A row of several findings speaks only of those that match.
  function summarize(row) {
    const found = row.matching;
    const [pools, tag, extent] = [".pools", ".new", ".extent"].map((s) => element(row).firstElementChild.querySelector(s));
    const names = found.slice(0, 3).map((f) => f.pool).join(", ");
    const more = found.length > 3 ? ` and ${number(found.length - 3)} more` : "";
    pools.textContent = found.length > 1 ? `${count(found.length, "pool")}: ${names}${more}` : `pool ${names}`;
    extent.textContent = pods(row) ? count(pods(row), "pod") : "";
    if (!tag) return;
    const fresh = found.filter((f) => f.change === "new").length;
    tag.hidden = !fresh;
    tag.textContent = fresh === found.length ? "new" : `new in ${count(fresh, "pool")}`;
  }

  function place(parent, owners) {
    if (owners.length === parent.children.length && owners.every((o, i) => o.element === parent.children[i])) return;
    const children = document.createDocumentFragment();
    for (const owner of owners) children.append(element(owner));
    parent.replaceChildren(children);
  }

  // The findings of a packed row join the document only when it is opened.
  function fill(row) {
    if (row.findings.length > 1 && (row.element.open || !row.html)) place(row.element.lastElementChild, row.matching);
  }

  let matching = rows;
  let shown = [];
  let limit = PAGE;

  function show() {
    shown = matching.slice(0, limit);
    place(list, shown);
    for (const row of shown.filter((each) => each.findings.length > 1)) {
      summarize(row);
      fill(row);
      row.element.ontoggle = () => fill(row);
    }
    byId("more").hidden = shown.length === matching.length;
    const first = shown.length < matching.length ? `, showing the first ${number(total(shown, "matching"))}` : "";
    byId("shown").textContent = `${number(total(matching, "matching"))} of ${number(total(rows, "findings"))} findings${first}`;
  }

  function filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const tests = [
      ...facets.filter((select) => select.value).map((select) => test(select.dataset.facet, select.value)),
      ...words.map((word) => (row, f) => text(row, f).includes(word)),
    ];
    for (const row of rows) {
      row.matching = row.findings.filter((f) => tests.every((holds) => holds(row, f)));
      row.pods = null;
    }
    matching = rows.filter((row) => row.matching.length).sort(order(byId("sort").value));
    limit = PAGE;
    show();
  }

  function reset(values = {}) {
    byId("search").value = values.search ?? "";
    for (const select of facets) select.value = values[select.dataset.facet] ?? "";
    filter();
  }

  function follow() {
    const linked = (finding) => `#f-${finding.id}` === location.hash;
    const row = rows.find((each) => each.findings.some(linked));
    if (!row) return;
    const finding = row.findings.find(linked);
    if (!shown.includes(row) || !row.matching.includes(finding)) reset({ search: finding.id });
    row.element.open = true;
    fill(row);
    const target = byId(`f-${finding.id}`);
    target.scrollIntoView();
    target.firstElementChild.focus({ preventScroll: true });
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
    shown.forEach(fill);
  });
  addEventListener("afterprint", () => {
    for (const details of opened) details.open = false;
    filter();
  });

  document.querySelector(".filters").hidden = !rows.length;
  filter();
  follow();
})();
