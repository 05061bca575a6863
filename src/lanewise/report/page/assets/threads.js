// The map from the grid down to one thread, where that thread runs, and what it touched.

const MOST_BLOCK_CELLS = 1024;

function threadsView(kernel, selection) {
  if (!kernel.trace) return untraced(kernel);
  const where = html(".stack");
  const touched = html(".stack", { id: "touched" });
  selection.watch(["block", "thread"], () => {
    fill(where, whereItRuns(kernel, selection));
    fill(touched, whatItTouched(kernel, selection));
  });
  return html(
    ".card",
    html(".split.back", gridMap(kernel, selection), blockMap(kernel, selection)),
    html(".split.back.below", where, touched),
  );
}

function gridMap(kernel, selection) {
  const blocks = product(kernel.grid);
  const isWhole = blocks <= MOST_BLOCK_CELLS;
  const columns =
    isWhole && kernel.grid[0] < blocks && kernel.grid[0] <= 32 && blocks <= 32 * kernel.grid[0]
      ? kernel.grid[0]
      : 32;
  const recorded = Object.keys(kernel.trace.blocks).map(Number);
  const map = cells(columns, [], isWhole && blocks > 12 * columns ? "tiny" : "");
  map.style.maxWidth = `${columns * 24}px`;
  const choose = (block) => {
    selection.set({ block });
    map.querySelector("[aria-pressed=true]").focus({ preventScroll: true });
  };
  map.addEventListener(
    "keydown",
    arrowKeys(() => selection.block, blocks, columns, choose),
  );
  selection.watch(["block"], () => {
    const ends = isWhole ? range(blocks) : [...range(128), ...range(61, blocks - 61)];
    const shown = [...new Set([...ends, ...recorded, selection.block])].sort((a, b) => a - b);
    fill(
      map,
      shown.map((block, at) => [
        at > 0 && block > shown[at - 1] + 1 && html("span.gap", "…"),
        choice(
          `block ${coordinates(block, kernel.grid)}`,
          block === selection.block,
          () => choose(block),
          recorded.includes(block) ? "some" : "",
        ),
      ]),
    );
  });
  const size =
    axes(kernel.grid).length > 1 ? `${extent(kernel.grid)} blocks` : counted(blocks, "block");
  return html(
    ".stack",
    { id: "grid-map" },
    html(".controls", html("h4", `The grid: ${size}`), numberField("block", blocks, selection)),
    map,
    legend({ chosen: "heat", recorded: "soft", "not recorded": "sunk" }),
  );
}

function blockMap(kernel, selection) {
  const [threads, { lanes }] = [product(kernel.block), kernel.trace];
  const choose = (thread) => {
    selection.set({ thread });
    buttons[thread].focus({ preventScroll: true });
  };
  const buttons = range(threads).map((thread) =>
    choice(`thread ${coordinates(thread, kernel.block)}`, false, () => choose(thread)),
  );
  const waves = range(Math.ceil(threads / lanes)).map((wave) =>
    cells(
      lanes,
      buttons.slice(wave * lanes, (wave + 1) * lanes),
      threads > 16 * lanes ? "small" : "",
    ),
  );
  selection.watch(["thread"], () => {
    buttons.forEach((it, thread) => markChosen(it, thread === selection.thread));
    waves.forEach((it, wave) =>
      it.classList.toggle("chosen", wave === Math.floor(selection.thread / lanes)),
    );
  });
  return html(
    ".stack",
    { id: "block-map" },
    html(
      ".controls",
      html(
        "h4",
        `A block: ${extent(kernel.block)} threads, in ${counted(waves.length, "wave")} of ${lanes} lanes`,
      ),
      numberField("thread", threads, selection),
    ),
    html(
      ".waves",
      { keydown: arrowKeys(() => selection.thread, threads, lanes, choose) },
      waves.map((row, wave) => [html("span", `wave ${wave}`), row]),
    ),
  );
}

function numberField(name, count, selection) {
  const change = () => selection.set({ [name]: clamp(Math.floor(input.value), 0, count - 1) });
  const input = html("input", { type: "number", min: 0, max: count - 1, change });
  input.value = selection[name] ?? 0;
  selection.watch([name], () => (input.value = selection[name]));
  return html("label", `${name} `, input);
}

function choice(label, isChosen, click, classes = "") {
  const cell = html(`button.${classes}`, {
    type: "button",
    title: label,
    "aria-label": label,
    click,
  });
  return markChosen(cell, isChosen);
}

/** Only the chosen cell is a stop for Tab; the arrow keys reach the others. */
function markChosen(cell, isChosen) {
  return Object.assign(cell, { ariaPressed: isChosen, tabIndex: isChosen ? 0 : -1 });
}

function whereItRuns(kernel, { block, thread }) {
  const { occupancy } = kernel;
  const heading = html("h4", "Where it runs, modelled");
  if (!occupancy)
    return [heading, aside("That depends on the kernel's registers, which are unknown.")];
  const wave = Math.floor(thread / kernel.trace.lanes);
  const { unit, seat, round, rounds, neighbours, simd } = placement(kernel, block, wave);
  const busyUnits = product(kernel.grid) - round * occupancy.units * occupancy.blocksPerUnit;
  const units = range(occupancy.units).map((at) =>
    html(at === unit ? ".hot" : at < busyUnits ? ".some" : ""),
  );
  const shade = (other, otherWave) =>
    other !== seat ? "some" : otherWave === wave ? "hot" : "full";
  return [
    heading,
    html(
      "p",
      `${occupancy.unit} ${unit} of the chip's ${occupancy.units}, ${simdName(occupancy, simd)}`,
      rounds > 1 && `, in round ${whole(round + 1)} of ${whole(rounds)}`,
      ".",
    ),
    cells(Math.min(occupancy.units, 38), units, "small"),
    unitFigure(occupancy, neighbours, shade),
    legend({ "this wave": "heat", "its block": "accent", "other blocks": "soft", free: "sunk" }),
    aside("The model deals blocks out in turn. A real chip gives each to whichever unit has room."),
  ];
}

function whatItTouched(kernel, selection) {
  const { block, thread } = selection;
  const [wave, lane] = [Math.floor(thread / kernel.trace.lanes), thread % kernel.trace.lanes];
  const heading = html(
    "h3",
    { "aria-live": "polite" },
    `Thread ${coordinates(thread, kernel.block)} of block ${coordinates(block, kernel.grid)}: wave ${wave}, lane ${lane}`,
  );
  const recording = selectedWave(kernel.trace, selection);
  if (!recording) return [heading, unrecorded(kernel, selection)];

  const byArray = new Map();
  recording.steps.forEach((step, at) => {
    const touch = step.touches.find((it) => it.lane === lane);
    if (touch) byArray.set(touch.array, [...(byArray.get(touch.array) ?? []), { touch, step, at }]);
  });
  const arrays = [...byArray].map(([array, accesses]) => arrayFigure(array, accesses, selection));
  return [
    heading,
    arrays,
    recording.isWhole && !arrays.length && aside("It touched no element of global memory or LDS."),
    !recording.isWhole &&
      aside(`Only its wave's first ${counted(recording.steps.length, "step")} were recorded.`),
  ];
}

function arrayFigure(array, accesses, selection) {
  const size = Math.max(array.end - array.start, 1);
  const mark = ({ touch, step }) => {
    const left = clamp((touch.offset - array.start) / size, 0, 1);
    const width = `max(3px, ${(100 * step.size) / size}%)`;
    return html("i", { style: `left: min(${100 * left}%, 100% - 3px); width: ${width}` });
  };
  const repeats = new Map();
  for (const access of accesses) {
    const key = `${access.step.kind} ${access.touch.offset} ${access.step.size}`;
    repeats.set(key, [...(repeats.get(key) ?? []), access]);
  }
  const buttons = [...repeats.values()].map((same) => elementButton(same, selection));
  buttons[0].tabIndex = 0;
  const focused = () => buttons.indexOf(document.activeElement);
  const length =
    array.end > array.start
      ? counted(Math.floor(array.end / array.elementBytes), "element")
      : "not allocated";
  const space = array.isLds ? "LDS" : "global memory";
  return html(
    "",
    html("h4", array.name === space ? `${space}: ${length}` : `${array.name}: ${space}, ${length}`),
    html(".strip", accesses.map(mark)),
    html(
      ".elements",
      { keydown: arrowKeys(focused, buttons.length, 1, (at) => buttons[at].focus()) },
      buttons,
    ),
  );
}

/** It leads to the step of the first of these accesses. */
function elementButton([{ touch, step, at }, ...others], selection) {
  const properties = {
    type: "button",
    tabindex: -1,
    title: step.place && `line ${lineOf(step.place)}`,
    click: () => selection.goTo("wave", { step: at }),
  };
  return html(
    `button.${step.kind}.${touch.isStray ? "bad" : ""}`,
    properties,
    html("small", `${VERBS[step.kind]} `),
    elementName(touch, step.size),
    touch.isStray && ", out of bounds",
    others.length > 0 && html("small", ` ×${others.length + 1}`),
  );
}
