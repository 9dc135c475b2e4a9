// The theme switch, and the button that opens every fold. Every page works without this file.
"use strict";

{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  // This runs before the page is drawn, so that it never flashes in the other theme.
  root.style.colorScheme = localStorage.getItem("theme") ?? "";

  function switchTheme() {
    const usual = system.matches ? "dark" : "light";
    const next = (root.style.colorScheme || usual) === "dark" ? "light" : "dark";
    root.style.colorScheme = next === usual ? "" : next;
    if (next === usual) localStorage.removeItem("theme");
    else localStorage.setItem("theme", next);
  }

  function unfold() {
    const folds = [...document.querySelectorAll(".conversation details")];
    const open = folds.some((fold) => !fold.open);
    for (const fold of folds) fold.open = open;
  }

  document.addEventListener("click", ({ target }) => {
    if (target.id === "theme") switchTheme();
    if (target.id === "unfold") unfold();
  });
}
