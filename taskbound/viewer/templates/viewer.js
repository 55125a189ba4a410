// Keys, filters, and keeping a list in step with the store. Only HTML that the viewer made is ever put in.
(() => {
  const form = document.getElementById("filters");
  const { asks } = document.body.dataset;
  const all = (selector) => [...document.querySelectorAll(selector)];
  let asked = 0;

  async function reload() {
    const mine = ++asked;
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    if (mine !== asked || !page.getElementById("list")) return;
    for (const part of all("[data-follows]")) {
      const fresh = page.getElementById(part.id);
      // A dropdown that is in use keeps its options until it is left, and so do the rest: one may have moved.
      if (fresh && !(form?.contains(part) && form.querySelector("select:focus"))) part.replaceWith(fresh);
    }
    document.title = page.title;
    document.body.dataset.version = page.body.dataset.version;
  }

  async function follow() {
    try {
      if ((await (await fetch(asks)).text()) !== document.body.dataset.version) await reload();
    } catch {
      // The viewer has stopped. It may be started again.
    }
    setTimeout(follow, 2000);
  }

  // A static copy has every run in its list.
  function filterHere() {
    const chosen = [...new URLSearchParams(location.search)];
    let count = 0;
    for (const row of all("tr[data-values]")) {
      const values = JSON.parse(row.dataset.values);
      row.hidden = !chosen.every(([name, value]) =>
        name === "q" ? row.textContent.toLowerCase().includes(value.trim().toLowerCase()) : values[name] === value,
      );
      count += !row.hidden;
    }
    document.getElementById("count").textContent = `${count} run${count === 1 ? "" : "s"}`;
  }

  function startFilters() {
    const isStatic = "static" in document.body.dataset;
    const address = () => {
      const query = new URLSearchParams(isStatic ? location.search : "");
      for (const [name, value] of new FormData(form)) value ? query.set(name, value) : query.delete(name);
      return `${location.pathname}?${query}`;
    };
    form.addEventListener("change", () => {
      if (isStatic) return location.assign(address());
      history.pushState(null, "", address());
      reload().catch(() => {});
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      location.replace(address());
    });
    addEventListener("popstate", () => location.reload());
    addEventListener("pageshow", (event) => {
      if (event.persisted) return location.reload();
      form.reset();
      if (!isStatic) return;
      for (const [name, value] of new URLSearchParams(location.search)) {
        for (const field of form.elements) if (field.name === name) field.value = value;
      }
      filterHere();
    });
  }

  // From the step that has the focus, or else from the one that the address leads to.
  function move(selector, forward) {
    const here = document.activeElement.closest("[data-stop], [data-marked]") ?? document.querySelector(":target");
    const side = forward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    const ahead = all(selector).filter((one) => one.offsetParent && (!here || here.compareDocumentPosition(one) & side));
    const next = ahead.at(forward ? 0 : -1);
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: next.offsetHeight > innerHeight / 2 ? "start" : "center" });
  }

  const KEYS = {
    j: () => move("[data-stop]", true),
    k: () => move("[data-stop]", false),
    m: () => move("[data-marked]", true),
    n: () => document.querySelector("a[rel=next]")?.click(),
    p: () => document.querySelector("a[rel=prev]")?.click(),
    "/": () => document.querySelector("input[type=search]")?.select(),
  };

  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (target.matches("textarea") && key === "Enter" && (event.ctrlKey || event.metaKey)) target.form.requestSubmit();
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.matches("input, textarea, select")) {
      if (key === "Escape") target.blur();
    } else if (key === "Enter" && target.matches(".entry")) {
      target.querySelector("details")?.toggleAttribute("open");
    } else if (Object.hasOwn(KEYS, key)) {
      event.preventDefault();
      KEYS[key]();
    }
  });

  function openTarget() {
    const target = document.getElementById(location.hash.slice(1));
    (target?.closest("details") ?? target?.querySelector(".entry > details"))?.setAttribute("open", "");
  }

  addEventListener("hashchange", openTarget);
  openTarget();
  if (form) startFilters();
  if (asks) setTimeout(follow, 2000);
  // So that any script element found in the page is known not to be ours.
  document.currentScript.remove();
})();
