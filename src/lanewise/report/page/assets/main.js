// Ties the sections to the chosen kernel, and to each other.

const VIEWS = {
  time: summaryView,
  source: sourceView,
  roofline: rooflineView,
  occupancy: occupancyView,
  tiles: tilesView,
  threads: threadsView,
  wave: waveView,
  timeline: timelineView,
  twins: twinsView,
};

/** The chosen line (`place`), block, thread and step, which several sections show. */
class Selection {
  #watchers = [];

  watch(names, update) {
    this.#watchers.push({ names, update });
  }

  set(changes) {
    Object.assign(this, changes);
    for (const { names, update } of this.#watchers) if (names.some((it) => it in changes)) update();
  }

  goTo(section, changes) {
    this.set(changes);
    const element = document.getElementById(section);
    element.scrollIntoView();
    element.querySelector("[aria-selected=true], input")?.focus({ preventScroll: true });
  }
}

/** A line at fault or else the costliest, and an access on it: a stray one, or else the worst. */
function opening(kernel) {
  const place = Object.keys(kernel.marks).at(-1) ?? placesOf(kernel)[0] ?? null;
  const { trace } = kernel;
  if (!trace) return { place };
  for (const block of kernel.marks[place] ? Object.keys(trace.blocks).map(Number) : []) {
    for (const thread of trace.blocks[block].map((_, wave) => wave * trace.lanes)) {
      const { steps } = selectedWave(trace, { block, thread });
      const step = steps.findIndex(({ touches }) => touches.some((it) => it.isStray));
      const stray = steps[step]?.touches.find((it) => it.isStray);
      if (stray) return { place, block, thread: thread + stray.lane, step };
    }
  }
  const steps = selectedWave(trace, { block: 0, thread: 0 })?.steps ?? [];
  const accesses = range(steps.length).filter((at) => steps[at].touches.length);
  const own = accesses.filter((at) => steps[at].place === place);
  const cost = (at) => strain(trace, steps[at]);
  const [step = accesses[0] ?? 0] = own.slice(0, 8).sort((a, b) => cost(b) - cost(a));
  return { place, block: 0, thread: 0, step };
}

const kernelRows = [...document.querySelectorAll("#kernels tbody tr")];

function showKernel(number) {
  const [kernel, selection] = [data.kernels[number], new Selection()];
  kernelRows.forEach((row, at) => {
    row.classList.toggle("chosen", at === number);
    row.querySelector("button").ariaCurrent = at === number;
  });
  for (const [id, view] of Object.entries(VIEWS)) {
    const shown = view(kernel, selection);
    fill(document.querySelector(`#${id} .view`), shown);
    for (const it of document.querySelectorAll(`#${id}, nav [href="#${id}"]`)) it.hidden = !shown;
  }
  selection.set(opening(kernel));
  for (const it of document.querySelectorAll(".chart")) it.redraw();
}

function offerOtherTheme() {
  const root = document.documentElement;
  const toggle = document.getElementById("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);
  const label = () => (toggle.textContent = isDark() ? "Light theme" : "Dark theme");
  toggle.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    label();
  });
  prefersDark.addEventListener("change", label);
  label();
}

offerOtherTheme();
kernelRows.forEach((row, at) => row.addEventListener("click", () => showKernel(at)));
if (data.kernels.length) showKernel(0);
