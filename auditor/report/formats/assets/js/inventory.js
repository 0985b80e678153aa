// The table of pods. Replicas share all of their row but its first cell.
const inventory = (() => {
  const FIRST = 50;
  const MORE = 250;
  const body = byId("pods");
  const heading = body?.querySelector("th");
  const shared = data.shared.map(([cluster, pool, namespace, workload, standing, owner, html]) => (
    { cluster, pool, namespace, workload, standing, owner, html }
  ));
  const pods = data.pods.map(([name, node, place]) => ({ name, node, about: shared[place] }));
  let matching = pods;
  let words = [];
  let limit = FIRST;
  let applied;

  function element(pod) {
    if (!pod.element) {
      pod.element = parse(`<tr>${pod.about.html}</tr>`);
      pod.element.prepend(heading.cloneNode(true));
      const [name, node] = pod.element.firstElementChild.children;
      name.textContent = `${pod.about.namespace}/${pod.name}`;
      node.textContent = pod.node;
    }
    markAll(pod.element, words);
    return pod.element;
  }

  function has(pod, word) {
    pod.text ??= `${pod.about.namespace}/${pod.name}\n${pod.node}`.toLowerCase();
    pod.about.text ??= `${searchable(pod.about.html)}\n${pod.about.workload.toLowerCase()}`;
    return pod.text.includes(word) || pod.about.text.includes(word);
  }

  function filter(filters) {
    const value = (name) => filters.get(name === "cluster" ? name : `pods.${name}`);
    const names = ["cluster", "pool", "namespace", "workload", "standing", "owner"];
    const own = [...names, "node", "search"].map(value).join("\n");
    if (!body || own === applied) return;
    applied = own;
    const wanted = names.filter(value).map((name) => [name, value(name)]);
    const node = value("node");
    words = wordsOf(value("search"));
    matching = pods.filter((pod) =>
      wanted.every(([name, each]) => pod.about[name] === each) &&
      (!node || pod.node === node) &&
      words.every((word) => has(pod, word)));
    limit = FIRST;
    const ofCluster = pods.filter((pod) => pod.about.cluster === value("cluster"));
    for (const name of ["pool", "node", "namespace", "owner"]) {
      offer(`pods.${name}`, value("cluster"), () => ofCluster.map((pod) => pod[name] ?? pod.about[name]));
    }
    const onNode = [["cluster", value("cluster")], ["node", node]].filter(([, each]) => each);
    Object.assign(byId("node-findings"), { hidden: !node, href: address.href("findings", onNode) + (onNode.length ? "" : "?") });
  }

  function show(upTo = limit) {
    if (!body) return;
    const shown = matching.slice(0, upTo);
    place(body, shown.map(element));
    body.closest(".card").hidden = !shown.length;
    byId("pods-more").hidden = shown.length === matching.length;
    const first = shown.length < matching.length ? `, showing the first ${number(shown.length)}` : "";
    byId("pods-shown").textContent = `${number(matching.length)} of ${count(pods.length, "pod")}${first}`;
  }

  byId("pods-more")?.addEventListener("click", () => {
    const next = matching[limit];
    show((limit += MORE));
    address.keep({ pods: limit });
    if (next) Object.assign(next.element, { tabIndex: -1 }).focus();
  });
  const restore = (state) => (limit = state?.pods ?? limit);
  return { filter, show, restore, limit: () => limit };
})();
