// Keeps a half-filled form through a reload, and a passage's place from page to page.
// The study works without it.
const form = document.querySelector("form");
const page = form.elements._page.value;
const passage = document.querySelector(".reference");
try {
  const draft = JSON.parse(sessionStorage.getItem("draft"));
  if (draft?._page === page) {
    for (const [name, value] of Object.entries(draft)) form.elements[name].value = value;
  }
  form.addEventListener("input", () => {
    sessionStorage.setItem("draft", JSON.stringify(Object.fromEntries(new FormData(form))));
  });
  if (passage) {
    const key = passage.textContent.slice(0, 100);
    passage.scrollTop = sessionStorage.getItem(key);
    passage.addEventListener("scroll", () => sessionStorage.setItem(key, passage.scrollTop));
  }
} catch {
  // A browser may forbid storage.
}
