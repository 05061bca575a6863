// The chosen kernel beside another, such as a HIP kernel beside its Triton twin.

const COMPARED = {
  Language: (it) => it.language,
  Time: (it) => `${it.time} ${it.timeIs}`,
  "Limited by": (it) => it.profile?.limit,
  Launch: (it) =>
    `${counted(product(it.grid), "block")} of ${counted(product(it.block), "thread")}`,
  Resources: (it) => it.needs.join(", "),
  Occupancy: (it) => it.occupancy?.text,
  "Global requests": (it) => it.totals && whole(it.totals.requests),
  Sectors: (it) => it.totals && whole(it.totals.sectors),
  "DRAM traffic": (it) => it.totals && bytes(it.totals.dram),
  "LDS passes": (it) => it.totals && whole(it.totals.passes),
  "Instructions run": (it) => it.totals && whole(it.totals.instructions),
};

/** One in the other language if there is any; among those, the one that moves as much data. */
function likeliestTwin(kernel, others) {
  const moved = (it) => Math.log1p(it.totals?.dram ?? 0);
  const distance = (it) =>
    100 * (it.language === kernel.language) + Math.abs(moved(it) - moved(kernel));
  return others.reduce((best, it) => (distance(it) < distance(best) ? it : best));
}

function twinsView(kernel) {
  const others = data.kernels.filter((it) => it !== kernel);
  if (!others.length) return null;
  const both = html("");
  const options = others.map((it) =>
    html("option", `${it.name}, ${counted(product(it.grid), "block")}`),
  );
  const menu = html("select", { change: () => show() }, options);
  function show() {
    const pair = [kernel, others[menu.selectedIndex]];
    const row = ([label, say]) =>
      pair.some(say) && [html("h4", label), pair.map((it) => html("p", say(it) || "unknown"))];
    fill(
      both,
      html(".split.even", pair.map(twinSource)),
      html(".split.even.below", pair.map(firstArray)),
      html(".compared.below", Object.entries(COMPARED).map(row)),
    );
  }
  menu.selectedIndex = others.indexOf(likeliestTwin(kernel, others));
  show();
  return html(".card", html(".controls.above", html("label", "Beside it: ", menu)), both);
}

function twinSource(kernel) {
  const places = placesOf(kernel);
  const row = (place, parts) => {
    const share = kernel.lines[place]?.metrics.work;
    const gutter = html(
      "span.gutter",
      { style: `--share: ${share ?? 0}` },
      share > 0 && percent(share),
    );
    return html(".row", gutter, parts);
  };
  return html(
    ".pane",
    { tabindex: 0, role: "region", "aria-label": kernel.name },
    html("", html("h3", kernel.name), listing(places, [...new Set(places.map(fileOf))], row)),
  );
}

/** The elements that block 0 reads of the first array that it touches, by who reads them first. */
function firstArray(kernel) {
  const { trace } = kernel;
  const owners = new Map();
  let array;
  (trace?.blocks[0] ?? []).forEach((_, wave) => {
    for (const { touches, size } of selectedWave(trace, { block: 0, thread: wave * trace.lanes })
      .steps) {
      array ??= touches.find((it) => !it.array.isLds)?.array;
      for (const { offset, lane } of touches.filter((it) => it.array === array)) {
        const count = Math.ceil(size / array.elementBytes);
        for (const at of range(count, Math.floor(offset / array.elementBytes)))
          if (!owners.has(at)) owners.set(at, wave * trace.lanes + lane);
      }
    }
  });
  if (!array) return html(".stack", aside("No access of its first block was recorded."));
  const elements = [...owners.keys()].sort((a, b) => a - b).slice(0, MOST_TILE_CELLS / 2);
  const name = (cell) => `${array.name}[${elements[cell]}]`;
  return html(
    ".stack",
    html("h4", `Who touches ${array.name} in block 0: ${counted(owners.size, "recorded element")}`),
    ownerMap(
      elements.map((at) => owners.get(at)),
      Math.min(64, elements.length),
      trace.lanes,
      { name },
    ),
    waveLegend(trace.blocks[0].length),
  );
}
