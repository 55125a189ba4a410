// Keeps a list in step with the store, and with its filters. Only the page's own HTML, made by the viewer, is put in.
(() => {
  const form = document.querySelector("form.filters");
  let asked = 0;

  async function reload() {
    const mine = ++asked;
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    if (mine !== asked || !page.getElementById("list")) return;
    for (const part of document.querySelectorAll("[data-follows]")) {
      const fresh = page.getElementById(part.id);
      // A dropdown that is in use keeps its options until it is left.
      if (fresh && !part.contains(form && form.querySelector("select:focus"))) part.replaceWith(fresh);
    }
    document.body.dataset.version = page.body.dataset.version;
  }

  async function follow() {
    try {
      if ((await (await fetch("/version")).text()) !== document.body.dataset.version) await reload();
    } catch {
      // The viewer has stopped. It may be started again.
    }
    setTimeout(follow, 2000);
  }

  if (form) {
    const chosen = () => "/?" + new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    form.addEventListener("change", () => {
      history.pushState(null, "", chosen());
      reload().catch(() => {});
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      location.replace(chosen());
    });
    addEventListener("popstate", () => location.reload());
    addEventListener("pageshow", (event) => (event.persisted ? location.reload() : form.reset()));
  }
  setTimeout(follow, 2000);
  // So that any script element found in the page is known not to be ours.
  document.currentScript.remove();
})();
