// A kernel's time, what limits it, and the advice.

function summaryView(kernel, selection) {
  const { profile } = kernel;
  const isBoth = kernel.timeIs === "measured" && profile;
  const story = html(
    ".stack",
    html("h3", html("code", launchOf(kernel))),
    html(
      "p.big",
      kernel.time,
      html("small", kernel.time === "unknown" ? "time" : kernel.timeIs),
      isBoth && [profile.time, html("small", "predicted")],
    ),
    profile && html("p", profile.verdict),
    profile?.advice.length > 0 && [
      html("h4", "Advice, with its predicted gain"),
      html(
        ".advice",
        profile.advice.map((advice) => adviceRow(advice, selection)),
      ),
    ],
    kernel.notes.map((note) => aside(note)),
  );
  if (!profile) return html(".card", story);

  const busiest = Object.fromEntries(Object.entries(profile.resources).sort((a, b) => b[1] - a[1]));
  return html(
    ".card.split",
    story,
    html(
      ".stack",
      html("h4", "How long each part would take alone, predicted"),
      bars(busiest, profile.limit, Math.max(...Object.values(busiest)), duration),
      aside(`Caches start ${profile.caches}. `, kernel.sampling && sentence(kernel.sampling)),
    ),
  );
}

function launchOf({ name, grid, block, language, trace }) {
  if (language !== "Triton") return `${name}<<<${extent(grid)}, ${extent(block)}>>>`;
  return `${name}[${axes(grid).join(", ")}]${trace ? `, num_warps=${block[0] / trace.lanes}` : ""}`;
}

function adviceRow({ message, speedup, place }, selection) {
  const show = () => selection.goTo("source", { place });
  return [
    html("span.gain", `${figure(speedup)}×`),
    html("p", sentence(message), " ", place && button("Show the line", show, "link")),
  ];
}

/** As many of a grid's or a block's three sizes as it uses. */
function axes(size) {
  return size.slice(0, size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1);
}

const extent = (size) => axes(size).join("×");
