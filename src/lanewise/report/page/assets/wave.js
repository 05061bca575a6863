// Stepping through the recorded wave of the selected thread.

function waveView(kernel, selection) {
  const { trace } = kernel;
  if (!trace) return untraced(kernel);
  const steps = () => selectedWave(trace, selection)?.steps ?? [];
  const go = (step) => selection.set({ step: clamp(step, 0, Math.max(steps().length - 1, 0)) });
  const nextAccess = () => {
    const accesses = range(steps().length).filter((at) => steps()[at].touches.length);
    go(accesses.find((at) => at > selection.step) ?? accesses[0] ?? selection.step);
  };
  const slider = html("input", {
    type: "range",
    min: 0,
    "aria-label": "Step",
    input: () => go(Number(slider.value)),
  });
  const position = html("output");
  const controls = html(
    ".controls.above",
    { keydown: arrowKeys(() => selection.step, Number.MAX_SAFE_INTEGER, 1, go) },
    button("← Back", () => go(selection.step - 1)),
    button("Step →", () => go(selection.step + 1)),
    button("Next access", nextAccess),
    slider,
    position,
  );

  const places = placesOf(kernel);
  const rows = new Map();
  const row = (place, parts) => rows.set(place, html(".row", parts)).get(place);
  const pane = html(
    ".pane",
    { tabindex: 0, role: "region", "aria-label": "The wave's line" },
    html("", listing(places, [...new Set(places.map(fileOf))], row)),
  );
  const detail = html(".stack.step");
  selection.watch(["block", "thread", "step"], () => {
    const wave = selectedWave(trace, selection);
    const count = steps().length;
    selection.step = clamp(selection.step, 0, Math.max(count - 1, 0));
    const step = steps()[selection.step];
    Object.assign(slider, { max: Math.max(count - 1, 0), value: selection.step });
    position.value =
      `Block ${coordinates(selection.block, kernel.grid)}, wave ${Math.floor(selection.thread / trace.lanes)}` +
      (step ? `: step ${selection.step + 1} of ${wave.isWhole ? "" : "the first "}${count}` : "");
    for (const [place, it] of rows) it.classList.toggle("chosen", place === step?.place);
    reveal(pane, rows.get(step?.place));
    if (step) fill(detail, stepDetail(kernel, step, selection.thread));
    else
      fill(
        detail,
        wave ? aside("No step of this wave was recorded.") : unrecorded(kernel, selection),
      );
    detail.querySelector(".chart")?.redraw();
  });
  return [
    html(".card", controls, html(".split.even", pane, detail)),
    aside(
      kernel.language === "Triton"
        ? "These are the compiler's accesses, from programs that were run apart from the others. " +
            "It uses LDS to reduce a tile, or to deal it out again."
        : "These are the source's own accesses, from blocks that were run apart from the others. " +
            "The compiler may merge or drop some, and the counters above are of what it keeps.",
    ),
  ];
}

function stepDetail(kernel, step, thread) {
  const { trace } = kernel;
  const lane = thread % trace.lanes;
  const own = step.touches.find((touch) => touch.lane === lane);
  const present = Math.min(product(kernel.block) - (thread - lane), trace.lanes);
  const bit = (at) => {
    const touch = step.touches.find((it) => it.lane === at);
    const title = `lane ${at}${touch ? `: ${elementName(touch, step.size)}` : ""}`;
    return step.lanes.includes(at)
      ? html(at === lane ? ".full.hot" : ".full", { title }, "1")
      : html("", { title }, "0");
  };
  const ownPart = own
    ? [`Lane ${lane} ${VERBS[step.kind]} `, html("code", elementName(own, step.size)), "."]
    : !step.lanes.includes(lane) && `Lane ${lane} is off.`;
  const idle = present - step.lanes.length;
  return [
    html("h3", { "aria-live": "polite" }, stepTitle(step)),
    html(
      "h4",
      { id: "exec" },
      `EXEC 0x${step.hex.padStart(trace.lanes / 4, "0")}: ` +
        `${step.lanes.length} of ${trace.lanes} lanes are on`,
    ),
    cells(trace.lanes, range(trace.lanes).map(bit), "mask"),
    requestFigure(trace, step, lane),
    aside(
      ownPart,
      idle > 0 &&
        ` A branch has turned off ${counted(idle, "lane")}, but the wave still runs the instruction.`,
    ),
  ];
}

function stepTitle({ kind, place, touches, size }) {
  const line = place ? `Line ${lineOf(place)}` : "Library code";
  if (kind === "barrier") return `${line} waits at a barrier for the other waves`;
  if (kind === "compute") return `${line} computes`;
  const names = [...new Set(touches.map(({ array }) => array.name))].slice(0, 4).join(", ");
  const space = touches[0].array.isLds ? "LDS" : "global memory";
  return [
    `${line} ${VERBS[kind]} `,
    html("code", names),
    ` (${space}, ${counted(size, "byte")} a lane)`,
  ];
}
