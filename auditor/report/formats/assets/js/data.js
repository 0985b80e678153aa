// The findings and pods: JSON, or in a large report gzip in base64.
function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const packed = byId("packed").textContent;
const data = packed ? await unpack(packed) : JSON.parse(byId("index").textContent);
