// The search reads only the elements with data-s, and so no label, advice or command.
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'", "&nbsp;": "\u00a0" };
const decode = (text) => (text.includes("&") ? text.replace(/&[#\w]+;/g, (each) => ENTITIES[each] ?? each) : text);
const wordsOf = (text) => (text ?? "").toLowerCase().split(/\s+/).filter(Boolean);

// Pairs of a name and its text. A quote in a user's text is escaped, so it cannot pose as one.
function fieldsOf(html) {
  return [...html.matchAll(/data-s="([\w ]+)">([^<]*)/g)].map(([, name, text]) => [name, decode(text)]);
}

const searchable = (html) => fieldsOf(html).map(([, text]) => text).join("\n").toLowerCase();

function mark(element, words) {
  const text = element.textContent;
  const lower = text.toLowerCase();
  const found = words.filter((word) => lower.includes(word)).sort((a, b) => b.length - a.length);
  if (!found.length && !element.firstElementChild) return;
  const pattern = found.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const pieces = found.length ? text.split(new RegExp(`(${pattern})`, "i")) : [text];
  element.textContent = "";
  pieces.forEach((piece, i) => element.append(i % 2 ? make("mark", { textContent: piece }) : piece));
}

function markAll(element, words) {
  for (const field of all("[data-s]", element)) mark(field, words);
}

// For a closed row: the first line that has each of these words.
function excerpts(html, words) {
  const lines = fieldsOf(html).flatMap(([name, text]) => text.split("\n").map((line) => [name, line]));
  const found = new Set(words.map((word) => lines.find(([, line]) => line.toLowerCase().includes(word))));
  return [...found].filter(Boolean).map(([name, line]) => {
    const text = make("span", { textContent: line });
    const excerpt = make("span", { className: "match", textContent: `${name}: ` });
    mark(text, words);
    excerpt.append(text);
    return excerpt;
  });
}
