// The kernel's point under the chip's roofs, on logarithmic axes.

function rooflineView(kernel) {
  const roofline = kernel.profile?.roofline;
  if (!roofline) return unsimulated(kernel, "There is no prediction for this kernel.");
  const { intensity, tflops, slopes, ceilings, precision } = roofline;
  const why = !tflops
    ? "With no floating-point work the kernel has no point here; compare its bandwidth with DRAM's."
    : !intensity &&
      "Its data stays in the caches, so it lies off the right edge, at the height of the dotted line.";
  return html(
    ".card.stack",
    slopes.DRAM && ceilings[precision]
      ? chart((width) => rooflineChart(roofline, width))
      : aside("The model has no roofs for this chip in this precision."),
    html("p", `Predicted: ${roofline.text}.`),
    why && aside(why),
  );
}

function rooflineChart({ intensity, tflops, slopes, ceilings, precision, text }, width) {
  const [height, left, right, top, bottom] = [290, 46, width - 8, 10, 252];
  const peak = ceilings[precision];
  const roofAt = (flopsPerByte, gbs = slopes.DRAM) => Math.min((flopsPerByte * gbs) / 1000, peak);
  const ridge = (gbs) => (1000 * peak) / gbs;
  const decades = (low, high) => [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const [x0, x1] = decades(
    Math.min(0.1, (intensity || 1) / 1.5),
    3 * Math.max(ridge(slopes.DRAM), intensity),
  );
  const [y0, y1] = decades(
    Math.min(roofAt(10 ** x0), tflops / 1.5 || peak),
    1.6 * Math.max(peak, tflops),
  );
  const x = (value) => left + ((Math.log10(value) - x0) / (x1 - x0)) * (right - left);
  const y = (value) => bottom - ((Math.log10(value) - y0) / (y1 - y0)) * (bottom - top);
  const ticks = (low, high, most) =>
    range(high - low + 1, low)
      .filter((it) => it % Math.ceil((high - low) / most) === 0)
      .map((it) => 10 ** it);
  const tick = (value) =>
    value < 0.001 ? value.toExponential(0) : value < 1 ? figure(value) : compact(value);
  const degrees = (-Math.atan((y(1) - y(10)) / (x(10) - x(1))) * 180) / Math.PI;
  const outline = (gbs) =>
    `M${left},${y(roofAt(10 ** x0, gbs))} L${Math.max(x(ridge(gbs)), left)},${y(peak)} H${right}`;

  // The fastest roofs lie close together, so a label is left to the tooltip if it would collide.
  let lastLabelled = 0;
  const roofs = Object.entries(slopes)
    .sort((a, b) => a[1] - b[1])
    .map(([name, gbs]) => {
      const label = `${name} ${whole(gbs)} GB/s`;
      const hasRoom = !lastLabelled || y(lastLabelled) - y(gbs) > 13;
      if (hasRoom) lastLabelled = gbs;
      const transform = `translate(${left},${y(roofAt(10 ** x0, gbs))}) rotate(${degrees})`;
      return [
        svg(`path.roof.${name === "DRAM" ? "own" : ""}`, { d: outline(gbs) }, svg("title", label)),
        hasRoom && svg("text", { transform, x: 14, y: -4 }, label),
      ];
    });
  const isFarRight = !intensity || x(intensity) > right - 90;
  const pointX = intensity ? x(intensity) : right;
  const point = tflops > 0 && [
    intensity
      ? svg("line.headroom", { x1: pointX, x2: pointX, y1: y(tflops), y2: y(roofAt(intensity)) })
      : svg("line.headroom", { x1: left, x2: right, y1: y(tflops), y2: y(tflops) }),
    svg("circle.point", { cx: pointX, cy: y(tflops), r: 7 }),
    svg(
      "text.strong",
      {
        x: pointX + (isFarRight ? -10 : 10),
        y: Math.min(y(tflops) + 16, bottom - 4),
        "text-anchor": isFarRight ? "end" : "start",
      },
      "this kernel",
    ),
  ];
  return canvas(
    width,
    height,
    `Roofline: ${text}`,
    ticks(x0, x1, width / 60).map((it) => [
      svg("line.gridline", { x1: x(it), x2: x(it), y1: top, y2: bottom }),
      svg(
        "text",
        { x: Math.min(x(it), right - 4), y: bottom + 15, "text-anchor": "middle" },
        tick(it),
      ),
    ]),
    ticks(y0, y1, 7).map((it) => [
      svg("line.gridline", { x1: left, x2: right, y1: y(it), y2: y(it) }),
      svg("text", { x: left - 5, y: y(it) + 4, "text-anchor": "end" }, tick(it)),
    ]),
    svg("path.under", { d: `${outline(slopes.DRAM)} V${bottom} H${left}Z` }),
    roofs,
    svg(
      "text",
      { x: right, y: y(peak) - 6, "text-anchor": "end" },
      `${precision} ${figure(peak)} TFLOPS`,
    ),
    svg(
      "text",
      { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" },
      "FLOP for each byte of DRAM traffic",
    ),
    svg(
      "text",
      { transform: `translate(9,${bottom / 2}) rotate(-90)`, "text-anchor": "middle" },
      "TFLOPS",
    ),
    point,
  );
}
