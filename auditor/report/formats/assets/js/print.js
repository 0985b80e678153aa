// On paper, nothing can be clicked open.
const PRINTED_PODS = 2000;
let openOnScreen = new Set();

addEventListener("beforeprint", () => {
  openOnScreen = new Set(all("details[open]"));
  findings.show(Infinity);
  inventory.show(PRINTED_PODS);
  for (const details of all("details")) details.open = true;
});

addEventListener("afterprint", () => {
  for (const details of all("details")) details.open = openOnScreen.has(details);
  findings.show();
  inventory.show();
});
