// The source with its heat gutter, and the machine code beside it.

// `heat` is from 0 to 1. Without one, a line's heat is its share of the largest value.
const METRICS = {
  work: { label: "Predicted work", say: percent },
  sectors: { label: "Sectors", say: compact },
  useful: { label: "Bytes wasted", say: (it) => percent(1 - it), heat: (it) => 1 - it },
  dram: { label: "DRAM traffic", say: (it) => `${compact(it)}B`.replace("BB", "GB") },
  conflicts: { label: "Bank conflicts", say: (it) => `${figure(it)}×`, heat: (it) => 1 - 1 / it },
  contention: {
    label: "Atomic contention",
    say: (it) => `${figure(it)}×`,
    heat: (it) => 1 - 1 / it,
  },
  lanes: { label: "Idle lanes", say: (it) => percent(1 - it), heat: (it) => 1 - it },
  instructions: { label: "Instructions", say: compact },
};
const CONTEXT_LINES = 3;
const SHORTEST_FOLD = 6;

const tokens = (...kinds) => new RegExp(kinds.map((it) => it.source).join("|"), "g");
const CPP_TOKENS = tokens(
  /(?<comment>\/\/.*|\/\*.*?(?:\*\/|$))/,
  /(?<literal>"(?:\\.|[^"\\])*"|\b\d[\w.']*)/,
  /(?<builtin>\b(?:threadIdx|blockIdx|blockDim|gridDim|warpSize|__\w+|atomic\w+)\b)/,
  /(?<keyword>#\w+|\b(?:if|else|for|while|do|switch|case|break|continue|return|template|typename|struct|const|constexpr|static|extern|volatile|auto|void|bool|char|short|int|long|unsigned|float|double|size_t)\b)/,
);
const PYTHON_TOKENS = tokens(
  /(?<comment>#.*)/,
  /(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b\d[\w.]*)/,
  /(?<builtin>\btl\.[\w.]+|@[\w.]+)/,
  /(?<keyword>\b(?:def|if|elif|else|for|while|in|return|import|from|as|with|and|or|not|is|lambda|assert|None|True|False)\b)/,
);

function highlighted(text, place) {
  const parts = [];
  let end = 0;
  const isPython = /\.py$/.test(data.files[fileOf(place)].name);
  for (const match of text.matchAll(isPython ? PYTHON_TOKENS : CPP_TOKENS)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(end, match.index), html(`span.${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return html("code", parts, text.slice(end));
}

const fileOf = (place) => Number(place.split(":")[0]);
const lineOf = (place) => Number(place.split(":")[1]);

/** Every line that the kernel is known to have. */
function placesOf(kernel) {
  const waves = Object.values(kernel.trace?.blocks ?? {}).flat();
  const places = new Set([
    ...Object.keys(kernel.marks),
    ...Object.keys(kernel.lines),
    ...Object.keys(kernel.code?.became ?? {}),
    ...waves.flatMap((wave) => wave.steps.map((step) => step[1])),
  ]);
  return [...places].filter(Boolean);
}

/** The files' lines near `places`, each made by `row`. The rest are folded away. */
function listing(places, files, row) {
  return files.map((number) => {
    const file = data.files[number];
    const own = places.filter((place) => fileOf(place) === number).map(lineOf);
    const near = new Set(own.flatMap((line) => range(2 * CONTEXT_LINES + 1, line - CONTEXT_LINES)));
    const make = (line) => {
      const place = `${number}:${line}`;
      return row(place, [html("span.number", String(line)), highlighted(file.lines[line], place)]);
    };
    const parts = [html("h4", file.name, !file.length && " cannot be read")];
    let folded = [];
    let last = 0;
    const fold = () => {
      const lines = folded;
      folded = [];
      if (lines.length < SHORTEST_FOLD || !own.length) return lines.map(make);
      const open = (event) => event.target.replaceWith(...lines.map(make));
      return button(`Show ${counted(lines.length, "more line")}`, open, "fold link");
    };
    const gap = (next) =>
      next > last + 1 && [
        fold(),
        html("span.fold", `${counted(next - last - 1, "line")} left out to keep the page small`),
      ];
    for (const line of Object.keys(file.lines).map(Number)) {
      parts.push(gap(line));
      if (near.has(line)) parts.push(fold(), make(line));
      else folded.push(line);
      last = line;
    }
    return [parts, gap(file.length + 1), fold()];
  });
}

function sourceView(kernel, selection) {
  const places = placesOf(kernel);
  const files = places.length ? [...new Set(places.map(fileOf))] : kernel.programFiles;
  if (!files.length) return absent("This kernel's lines are not known.");

  const known = new Set(places);
  const rows = new Map();
  const pane = html(
    ".pane",
    html(
      "",
      { role: "listbox", "aria-label": "Source lines" },
      listing(places, files, (place, parts) => {
        const gutter = kernel.profile && html("span.gutter");
        const row = html(`.row.${kernel.marks[place] ?? ""}`, gutter, parts);
        if (!known.has(place)) return row;
        rows.set(place, row);
        row.role = "option";
        row.addEventListener("click", () => selection.set({ place }));
        return row;
      }),
    ),
  );
  const order = [...rows.keys()];
  pane.addEventListener(
    "keydown",
    arrowKeys(
      () => order.indexOf(selection.place),
      order.length,
      1,
      (at) => {
        selection.set({ place: order[at] });
        rows.get(order[at])?.focus({ preventScroll: true });
      },
    ),
  );

  const facts = html(".facts.below", { "aria-live": "polite" });
  selection.watch(["place"], () => {
    const stop = rows.has(selection.place) ? selection.place : order[0];
    for (const [place, row] of rows) {
      row.ariaSelected = place === selection.place;
      row.tabIndex = place === stop ? 0 : -1;
    }
    reveal(pane, rows.get(selection.place));
    if (selection.place) fill(facts, lineFacts(kernel, selection.place));
  });
  return [
    html(
      ".card",
      kernel.profile && metricSwitch(kernel, rows),
      kernel.code ? html(".split", pane, codePane(kernel.code, selection)) : pane,
      places.length > 0 && facts,
    ),
    kernel.linesLeftOut > 0 &&
      aside(`The counters of the ${whole(kernel.linesLeftOut)} cheapest lines are left out.`),
  ];
}

function metricSwitch(kernel, rows) {
  const valuesOf = (name) =>
    Object.values(kernel.lines)
      .map((line) => line.metrics[name])
      .filter((it) => it != null);
  const names = Object.keys(METRICS).filter((name) => valuesOf(name).length);
  const buttons = names.map((name) => button(METRICS[name].label, () => show(name)));
  function show(name) {
    const most = Math.max(...valuesOf(name)) || 1;
    const { say, heat = (value) => value / most } = METRICS[name];
    for (const [place, { firstChild: gutter }] of rows) {
      const value = kernel.lines[place]?.metrics[name];
      gutter.textContent = value == null ? "" : say(value);
      gutter.style.setProperty("--share", value == null ? 0 : heat(value));
    }
    buttons.forEach((it, at) => (it.ariaPressed = names[at] === name));
  }
  if (names.length) show(names[0]);
  return html(".controls.above", { role: "group", "aria-label": "What the gutter shows" }, buttons);
}

function codePane(code, selection) {
  const rows = code.instructions.map(([text, kind, place, label]) => {
    const [, name, operands] = text.match(/^((?:@\S+\s+)?\S*)(.*)/s);
    const row = html(
      `.row.instruction.${kind}`,
      { click: () => place && selection.set({ place }) },
      html("span.number", place && String(lineOf(place))),
      html("code", html("b", name), operands),
    );
    return { place, row, label: label && html(".label", `${label}:`) };
  });
  const pane = html(
    ".pane",
    { tabindex: 0, role: "region", "aria-label": "Machine code" },
    html(
      "",
      html("h4", code.language),
      rows.map(({ label, row }) => [label, row]),
      code.leftOut > 0 &&
        html("span.fold", `${counted(code.leftOut, "more instruction")} left out`),
    ),
  );
  selection.watch(["place"], () => {
    const own = rows.filter(({ place }) => place && place === selection.place).map((it) => it.row);
    for (const { row } of rows) row.classList.remove("chosen");
    for (const row of own) row.classList.add("chosen");
    reveal(pane, own[0]);
  });
  return pane;
}

function lineFacts(kernel, place) {
  const line = kernel.lines[place];
  const instructions = kernel.code?.instructions.filter((it) => it[2] === place).length;
  const became = instructions
    ? [counted(instructions, "instruction"), ...(kernel.code.became[place] ?? [])]
    : kernel.code?.leftOut === 0
      ? ["no instruction of its own"]
      : [];
  const facts = {
    [`Line ${lineOf(place)}`]: line
      ? [`${percent(line.metrics.work)} of the predicted work`, ...line.remarks]
      : ["nothing was counted here"],
    "Predicted traffic": Object.entries(line?.traffic ?? {}).map(
      ([level, it]) => `${level} ${bytes(it)}`,
    ),
    "Compiled to": became,
  };
  return Object.entries(facts).map(
    ([label, parts]) => parts.length > 0 && [html("h4", label), html("p", parts.join(" · "))],
  );
}
