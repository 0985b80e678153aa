// Shows the address's filters: in their controls, as chips, and for paper in one sentence.
const controls = all("select[name], input[name]");
const sectionOf = (name) => (name.startsWith("pods.") ? "inventory" : "findings");
const selection = (key) => (Object.hasOwn(data.selections, key) ? data.selections[key] : { label: key });
const FILTERS = /^(cluster|(pods\.)?(search|pool|node|namespace|owner|workload)|severity|status|rule|of|pods\.standing)$/;

function describe(name, value) {
  return name === "of" ? selection(value).label : `${name.replace("pods.", "")}: ${value}`;
}

function showControls(filters) {
  for (const control of controls) {
    const value = filters.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
    // A link can name what no option does, and the list is then empty for a reason that shows.
    if (control.options && control.selectedIndex < 0) control.add(new Option(value, value, false, true));
  }
}

// With a cluster chosen, a select offers only the values that this cluster has.
function offer(name, cluster, valuesOf) {
  const control = controls.find((each) => each.name === name);
  const values = new Set(cluster && control ? valuesOf() : []);
  for (const option of control?.options ?? []) option.hidden = Boolean(cluster && option.value) && !values.has(option.value);
}

function showChips(filters) {
  const active = [...filters].filter(([name, value]) => value && FILTERS.test(name));
  const sentences = [];
  for (const chips of all(".chips")) {
    const section = chips.closest("section").id;
    const own = active.filter(([name]) => name === "cluster" || sectionOf(name) === section);
    chips.replaceChildren(...own.map(([name, value]) => {
      const others = active.filter(([other]) => other !== name);
      const textContent = describe(name, value);
      const href = address.href(section, others) + (others.length ? "" : "?");
      return make("a", { textContent, href, ariaLabel: `Remove the filter ${textContent}` });
    }));
    if (own.length) sentences.push(`${section} by ${own.map((pair) => describe(...pair)).join(", ")}`);
  }
  byId("filtered").hidden = !sentences.length;
  byId("filtered").textContent = `This copy is filtered: ${sentences.join("; ")}.`;
}

// What speaks for the whole fleet has an empty data-cluster, and gives way to what has data-only.
function showCluster(cluster) {
  const notice = byId("one-cluster");
  if (notice.firstElementChild.textContent === cluster) return;
  notice.firstElementChild.textContent = cluster;
  notice.hidden = !cluster;
  for (const each of all("[data-cluster]")) each.hidden = Boolean(cluster) && each.dataset.cluster !== cluster;
  for (const own of all("[data-only]")) own.hidden = own.dataset.only !== cluster;
  for (const each of all(".by-cluster")) each.open ||= Boolean(cluster);
}

function showFilters(filters) {
  showControls(filters);
  showChips(filters);
  showCluster(filters.get("cluster") ?? "");
}
