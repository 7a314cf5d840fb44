// What a comparison's page learns from the rest of the site: a later push, and main's benchmarks.
"use strict";

(async () => {
  const { news, branch, page, head } = pageData();
  const { pushes, benchmarks } = await perfwatch.load(news);
  const [, latest, latestHead] = pushes.find(([name]) => name === branch) ?? [];
  if (latest && latest !== page) {
    const what = latestHead === head ? "the comparison with a newer base" : `the latest push, ${latestHead.slice(0, 8)}`;
    byId("superseded").replaceChildren(element("b", {}, "Superseded."), " See ", link(perfwatch.root + latest, what), ".");
    byId("superseded").hidden = false;
  }
  PAGE_TABLE.pages = new Map(benchmarks);
  if (PAGE_TABLE.rows.some((row) => PAGE_TABLE.pages.has(row.benchmark))) PAGE_TABLE.show(currentView());
})();
