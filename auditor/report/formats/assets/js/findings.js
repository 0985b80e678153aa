// The list of findings. A row has one finding, or several that differ only in their pool.
const findings = (() => {
  const FIRST = 100;
  const MORE = 500;
  const list = byId("list");
  const inline = [...list.children];
  let places = 0; // a selection names findings by their place among those of all rows
  const rows = data.rows.map(([severity, status, rule, cluster, kind, namespace, name, owner, found, html], position) => {
    const element = inline[position];
    const parts = found.map(([id, pool, change, pods, html]) => {
      const part = element && found.length > 1 ? byId(`f-${id}`) : undefined;
      return { id, place: places++, pool, change, pods, html: html ?? part?.outerHTML ?? "", element: part };
    });
    html ||= (parts.length > 1 ? element.firstElementChild : element).outerHTML;
    return { severity, status, rule, cluster, kind, namespace, name, owner, parts, html, position, element };
  });
  const total = (rows, key) => rows.reduce((sum, row) => sum + row[key].length, 0);
  const element = (owner) => (owner.element ??= parse(owner.html));
  let matching = rows;
  let words = [];
  let limit = FIRST;
  let applied;

  function placesIn(keys) {
    const found = new Uint8Array(places);
    for (const [start, end] of keys.flatMap((key) => selection(key).slices ?? [])) found.fill(1, start, end);
    return found;
  }

  // A pool's own findings, and all that are behind its verdict. A family has those of its members.
  function inPool(name) {
    const names = new Map(data.clusters.map((cluster) => [cluster, new Set([name])]));
    const keys = [];
    data.pools.forEach(([cluster, pool, family], number) => {
      if (name !== pool && name !== family) return;
      names.get(cluster).add(pool);
      keys.push(`pool-${number}`);
    });
    // What concerns a whole family concerns each member. Only an escape may spare some of them.
    const families = data.pools.filter(([, pool]) => pool === name).map(([cluster, , family]) => [cluster, family]);
    const ofFamily = (row, f) => f.pool && families.some(([cluster, family]) => row.cluster === cluster && f.pool === family);
    const behind = placesIn(keys);
    return (row, f) => behind[f.place] || names.get(row.cluster)?.has(f.pool) || (row.rule !== "unapproved-access" && ofFamily(row, f));
  }

  function selected(key) {
    const [listed, rules] = [placesIn([key]), new Set(selection(key).rules)];
    return (row, f) => listed[f.place] || rules.has(row.rule);
  }

  const onNode = (node) => (row, f) =>
    (row.kind === "Node" && row.name === node) ||
    fieldsOf(f.html || row.html).some(([name, text]) => name === "Pod" && `${text}\n`.includes(` on ${node}\n`));
  const equals = (key) => (value) => (row) => row[key] === value;
  const TESTS = {
    ...Object.fromEntries(["severity", "rule", "cluster", "namespace", "owner"].map((key) => [key, equals(key)])),
    status: (value) => (row, f) => row.status === value || (row.status === "open" && f.change === value),
    workload: (value) => (row) => `${row.kind} ${row.namespace}${row.namespace && "/"}${row.name}` === value,
    pool: inPool,
    of: selected,
    node: onNode,
    search: () => (row, f) => words.every((word) => (f.text ??= searchable(row.html + f.html)).includes(word)),
  };

  function pods(row) {
    if (row.parts.length === 1) return row.parts[0].pods;
    return (row.pods ??= new Set(row.matching.flatMap((f) => f.pods)).size);
  }

  function order(key) {
    if (key === "pods") return (a, b) => pods(b) - pods(a);
    if (!["rule", "namespace", "name"].includes(key)) key = "position";
    return (a, b) => (a[key] > b[key]) - (a[key] < b[key]);
  }

  // A row of several findings speaks only of those that match.
  function summarize(row) {
    const found = row.matching;
    const [pools, tag, extent] = [".pools", ".new", ".extent"].map((s) => row.element.firstElementChild.querySelector(s));
    const names = found.slice(0, 3).map((f) => f.pool).join(", ");
    const more = found.length > 3 ? ` and ${number(found.length - 3)} more` : "";
    pools.textContent = found.length > 1 ? `${count(found.length, "pool")}: ${names}${more}` : `pool ${names}`;
    extent.textContent = pods(row) ? count(pods(row), "pod") : "";
    if (!tag) return;
    const fresh = found.filter((f) => f.change === "new").length;
    tag.hidden = !fresh;
    tag.textContent = fresh === found.length ? "new" : `new in ${count(fresh, "pool")}`;
  }

  // The findings of a row of several join the document only when it is opened.
  function fill(row) {
    if (row.parts.length > 1 && (row.element.open || inline[row.position])) {
      place(row.element.lastElementChild, row.matching.map(element));
    }
    address.completeLinks(row.element);
    if (!words.length && !row.marked) return;
    const summary = row.element.firstElementChild;
    for (const old of all(".match", summary)) old.remove();
    markAll(row.element, words);
    for (const f of row.parts) if (f.element) markAll(f.element, words);
    const seen = all("[data-s]", summary).map((each) => each.textContent).join("\n").toLowerCase();
    summary.append(...excerpts(row.matching[0].html || row.html, words.filter((word) => !seen.includes(word))));
    row.marked = words.length > 0;
  }

  const linked = () => {
    const anchor = address.anchor;
    return anchor.startsWith("f-") ? rows.find((row) => row.parts.some((f) => `f-${f.id}` === anchor)) : undefined;
  };
  const matches = (row) => row.matching.some((f) => `f-${f.id}` === address.anchor);

  function show(upTo = limit) {
    const shown = matching.slice(0, upTo);
    const first = shown.length < matching.length ? `, showing the first ${number(total(shown, "matching"))}` : "";
    const open = linked();
    const beyond = open && matches(open) && !shown.includes(open);
    if (beyond) shown.push(open);
    place(list, shown.map(element));
    for (const row of shown) {
      if (upTo === Infinity) row.element.open = true;
      if (row.parts.length > 1) summarize(row);
      fill(row);
      row.element.ontoggle = () => row.parts.length > 1 && row.matching.length && fill(row);
      row.element.firstElementChild.onclick = () => remember(row);
    }
    byId("more").hidden = shown.length === matching.length;
    const found = `${number(total(matching, "matching"))} of ${count(total(rows, "parts"), "finding")}`;
    byId("shown").textContent = found + first + (beyond ? " and the linked one" : "");
  }

  // Called just before the row opens or closes.
  function remember(row) {
    if (row.element.open && linked() !== row) return;
    address.set(row.element.open ? "findings" : `f-${row.matching[0].id}`, address.filters, { replace: true });
  }

  function filter(filters) {
    const own = [...Object.keys(TESTS), "sort"].map((name) => filters.get(name)).join("\n");
    if (own === applied) return;
    applied = own;
    words = wordsOf(filters.get("search"));
    const tests = Object.keys(TESTS).filter((name) => filters.get(name)).map((name) => TESTS[name](filters.get(name)));
    for (const row of rows) {
      row.matching = row.parts.filter((f) => tests.every((holds) => holds(row, f)));
      row.pods = null;
    }
    matching = rows.filter((row) => row.matching.length).sort(order(filters.get("sort")));
    limit = FIRST;
    const cluster = filters.get("cluster");
    const ofCluster = rows.filter((row) => row.cluster === cluster);
    for (const name of ["rule", "namespace", "owner"]) offer(name, cluster, () => ofCluster.map((row) => row[name]));
    offer("pool", cluster, () => [
      ...ofCluster.flatMap((row) => row.parts.map((f) => f.pool)),
      ...data.pools.filter(([own]) => own === cluster).flatMap(([, ...names]) => names),
    ]);
  }

  // Whether the filters hide the finding that the address names.
  const hidesLinked = () => Boolean(linked()) && !matches(linked());

  function openLinked() {
    const row = linked();
    if (!row || !matches(row)) return;
    row.element.open = true;
    fill(row);
  }

  byId("more").onclick = () => {
    const next = matching[limit];
    show((limit += MORE));
    address.keep({ findings: limit });
    next?.element.firstElementChild.focus();
  };
  const restore = (state) => (limit = state?.findings ?? limit);
  return { filter, show, restore, limit: () => limit, linked, hidesLinked, openLinked };
})();
