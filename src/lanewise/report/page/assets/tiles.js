// How a Triton program's tile is spread over its waves, their lanes and each lane's registers.

const MOST_TILE_CELLS = 4096;
const TILE_VERBS = { load: "loads", store: "stores", atomic: "updates", dot: "multiplies into" };
const WAVE_HUES = [222, 24, 152, 282, 48, 186, 340, 96];

/** Neighbouring lanes differ a little, so that each one's run of elements can be seen. */
function ownerColour(wave, lane) {
  const light = 50 + 16 * (lane % 2);
  return `hsl(${WAVE_HUES[wave % 8] + 14 * Math.floor(wave / 8)} 62% ${light}%)`;
}

/** The first holder of each element in row-major order, and the elements that each thread holds. */
function holders(tile) {
  const flat = (step) => step.reduce((at, part, axis) => at * tile.shape[axis] + part, 0);
  const span = (steps) =>
    steps.map(flat).reduce((all, it) => [...all, ...all.map((at) => at ^ it)], [0]);
  const threads = span([...tile.lanes, ...tile.waves]);
  const registers = [...new Set(span(tile.registers))];
  const first = new Array(product(tile.shape));
  threads.forEach((start, thread) => registers.forEach((at) => (first[start ^ at] ??= thread)));
  return {
    first,
    threads: threads.length,
    of: (thread) => registers.map((at) => at ^ threads[thread]),
  };
}

/** `owners` has a thread for each cell, or nothing. `columns` is null to wrap them at any width. */
function ownerMap(owners, columns, lanes, { chosen = () => new Set(), name, choose }) {
  return chart((width) => {
    const across = columns ?? Math.min(owners.length, width < 640 ? 32 : 128);
    const rows = Math.ceil(owners.length / across);
    const side = Math.min(width / across, Math.max(420 / rows, 4), 26);
    const [height, own] = [Math.max(side, Math.min(14, 420 / rows)), chosen()];
    const gap = side > 5 ? 1 : 0;
    const cell = (thread, at) => {
      const [wave, lane] = [Math.floor(thread / lanes), thread % lanes];
      const box = { x: (at % across) * side, y: Math.floor(at / across) * height };
      return svg(
        own.has(at) ? "rect.held" : "rect",
        {
          ...box,
          width: side - gap,
          height: height - gap,
          fill: ownerColour(wave, lane),
          click: choose && (() => choose(thread)),
        },
        svg("title", `${name(at)}: wave ${wave}, lane ${lane}`),
      );
    };
    return canvas(width, rows * height, "Which wave holds each element", owners.map(cell));
  });
}

function waveLegend(waves) {
  const entry = (wave) =>
    html("span", html("i", { style: `background: ${ownerColour(wave, 0)}` }), `wave ${wave}`);
  return html(".legend", range(waves).map(entry));
}

function tilesView(kernel, selection) {
  if (!kernel.tiles?.length) return null;
  const detail = html(".stack");
  const buttons = kernel.tiles.map((tile, at) => button(tileLabel(tile), () => show(at)));
  let shown;
  function show(number) {
    buttons.forEach((it, at) => (it.ariaPressed = at === number));
    fill(detail, (shown = tileFigure(kernel, kernel.tiles[number], selection)).parts);
    shown.update();
  }
  selection.watch(["thread"], () => shown.update());
  selection.thread ??= 0;
  show(0);
  return html(
    ".card",
    html(".controls.above", { role: "group", "aria-label": "Tiles" }, buttons),
    detail,
  );
}

function tileLabel({ kind, place, shape }) {
  return `${place ? `Line ${lineOf(place)}` : "Triton"} ${TILE_VERBS[kind]} ${shape.join("×")}`;
}

function tileFigure(kernel, tile, selection) {
  const { first, threads, of } = holders(tile);
  const [lanes, waves] = [2 ** tile.lanes.length, 2 ** tile.waves.length];
  const [size, each] = [first.length, of(0).length];
  const copies = (threads * each) / size;
  // Of a large tile, the corner is drawn.
  const length = tile.shape.at(-1);
  const isFlat = length === size;
  const columns = isFlat ? Math.min(size, MOST_TILE_CELLS) : Math.min(length, 128);
  const shown = Math.min((size / length) * columns, MOST_TILE_CELLS);
  const element = (cell) => Math.floor(cell / columns) * length + (cell % columns);
  const indices = (at) =>
    tile.shape.map((it, axis) => Math.floor(at / product(tile.shape.slice(axis + 1))) % it);
  const name = (at) => `[${indices(at).join(", ")}]`;
  const map = ownerMap(
    range(shown).map((cell) => first[element(cell)]),
    isFlat ? null : columns,
    lanes,
    {
      chosen: () => {
        const own = new Set(of(selection.thread));
        return new Set(range(shown).filter((cell) => own.has(element(cell))));
      },
      name: (cell) => name(element(cell)),
      choose: (thread) => selection.set({ thread }),
    },
  );
  const held = html("p", { id: "held", "aria-live": "polite" });
  const update = () => {
    const { thread } = selection;
    const own = of(thread).sort((a, b) => a - b);
    fill(
      held,
      `Thread ${thread} (wave ${Math.floor(thread / lanes)}, lane ${thread % lanes}) holds `,
      html("code", own.slice(0, 16).map(name).join(" ")),
      own.length > 16 && ` and ${whole(own.length - 16)} more`,
    );
    map.redraw();
  };
  const source = tile.place && data.files[fileOf(tile.place)].lines[lineOf(tile.place)];
  const term = (value, label) => html("span", html("b", whole(value)), html("small", label));
  const parts = [
    source &&
      html(
        ".quoted",
        html("span.number", String(lineOf(tile.place))),
        highlighted(source.trim(), tile.place),
      ),
    html(
      ".equation",
      term(size, `${tile.dtype} elements: the tile`),
      "=",
      term(waves, `${waves > 1 ? "waves" : "wave"}: num_warps`),
      "×",
      term(lanes, "lanes: the chip's"),
      "×",
      term(each, "in each lane's registers"),
      copies > 1 && ["÷", term(copies, "copies of each")],
    ),
    map,
    waveLegend(waves),
    html(".controls", numberField("thread", threads, selection), held),
    copies > 1 &&
      aside(
        `${whole(copies)} threads hold each element, and the first is drawn. ` +
          "A larger tile or fewer waves would give each thread its own.",
      ),
    shown < size &&
      aside(
        `The first ${counted(shown / columns, "row")} and ${counted(columns, "column")} are drawn.`,
      ),
  ];
  return { parts, update };
}
