/** Round numbers that cover a range. */
function ticks(low, high, whole) {
  if (high - low < 1e-9 * Math.abs(high) + 1e-30) [low, high] = [low - 1, high + 1];
  const rough = Math.max((high - low) / 5, whole ? 1 : 0), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return indices(Math.ceil(high / step) - first + 1).map((i) => (first + i) * step);
}

/** A `line` of [x, y], labelled `points` as [x, y, label], and level `rules` as [y, label]. */
function chart(holder, { line, points = [], rules = [], xTitle }) {
  const [width, height, left, right, top, bottom] = [Math.max(holder.clientWidth, 300), 270, 56, 30, 22, 42];
  const all = [...line, ...points], heights = [...all.map((p) => p[1]), ...rules.map((r) => r[0])];
  const xs = ticks(0, most([1, ...all.map((p) => p[0])]), true), ys = ticks(least(heights), most(heights));
  const x = (at) => left + ((at - xs[0]) / (xs.at(-1) - xs[0])) * (width - left - right);
  const y = (at) => height - bottom - ((at - ys[0]) / (ys.at(-1) - ys[0])) * (height - top - bottom);
  const text = (x, y, anchor, words, more) => make("text", { x, y, "text-anchor": anchor, ...more }, words);
  const level = (at, more) => make("path", { d: `M${left} ${y(at)}H${width - right}`, ...more });
  const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 5 }).format;
  const ink = { fill: "var(--ink)", stroke: "#fff", "stroke-width": 4, "paint-order": "stroke" };
  const ends = line.length ? [`from ${figure(line[0][1])} to ${figure(line.at(-1)[1])}`] : [];
  const summary = [`Return against ${xTitle}`, ...ends, ...points.map((p) => `${p[2]}: ${figure(p[1])} at ${p[0]}`)];
  const picture = make(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": summary.join("; ") },
    ys.map((at) => [level(at, { stroke: "#e7ebf0" }), text(left - 8, y(at) + 4, "end", compact(at))]),
    xs.map((at) => text(x(at), height - bottom + 18, "middle", compact(at))),
    text(width / 2, height - 4, "middle", xTitle),
    text(left - 8, 10, "end", "return"),
    rules.map(([at]) => level(at, { stroke: "var(--faint)", "stroke-dasharray": "5 4" })),
    line.length > 1 &&
      make("path", { d: `M${line.map((p) => `${x(p[0])} ${y(p[1])}`).join("L")}`, fill: "none", stroke: "var(--accent)", "stroke-width": 2 }),
    line.length < 30 && line.map((p) => make("circle", { cx: x(p[0]), cy: y(p[1]), r: 3, fill: "var(--accent)" })),
    rules.map(([at, label]) => text(width - right, y(at) + (label === "before" ? 14 : -9), "end", `${label} ${figure(at)}`, ink)),
    points.map(([across, up, label], i) => [
      make("circle", { cx: x(across), cy: y(up), r: 6, fill: i ? "var(--accent)" : "#fff", stroke: "var(--ink)", "stroke-width": 2 }),
      text(x(across), y(up) + (i ? 20 : -12), "middle", label, { ...ink, "font-weight": "bold" }),
    ]),
  );
  holder.append(picture);
}
