// Copies a fix, or selects it where the browser withholds the clipboard.
document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches(".copy")) return;
  const fix = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(fix.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(fix);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});
