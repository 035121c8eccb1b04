// The score as a function of k, on a logarithmic x-axis.

const SMALL_K_TICKS = [1, 2, 5, 10, 20, 50, 100];
const LARGE_K_TICKS = [1, 3, 10, 30, 100, 300, 1000];
const CURRENT_MARKER_RADIUS_PX = 6;

class ScoreCurve extends Chart {
  constructor() {
    super("curve");
    this.container.setAttribute("role", "img");
  }

  render(frames, kIndex, pin) {
    const dataKey = [frames.fingerprint, frames.step, frames.rank, frames.k_values.length, pin?.score];
    this.ensureStaticLayers(dataKey, frames, pin);
    const markerPaths = frames.curve.lines.map((yValues) =>
      this.plot.buildMarkerPath(this.xValues[kIndex], yValues[kIndex], CURRENT_MARKER_RADIUS_PX),
    );
    this.currentMarkers.setAttribute("d", markerPaths.join(""));
    this.container.setAttribute("aria-label", `The score against k. ${frames.summaries[kIndex]}`);
  }

  buildStaticLayers({ curve, label: scoreLabel, k_values: kValues }, pin) {
    const maxK = kValues.at(-1);
    // Map k to [0.03, 0.97], which leaves a margin for the markers.
    const toPlotX = (k) => 0.03 + (0.94 * Math.log(k)) / Math.log(Math.max(2, maxK));
    const tickValues = maxK > SMALL_K_TICKS.at(-1) ? LARGE_K_TICKS : SMALL_K_TICKS;
    const ticks = tickValues.filter((k) => k <= maxK).map((k) => [toPlotX(k), String(k)]);
    this.xValues = kValues.map(toPlotX);
    this.plot = new Plot(this.container, [{ title: "Neighbours (k)", ticks }, curve]);

    const [minScore, maxScore] = curve.range;
    const referenceLines = [
      { label: "Baseline", className: "baseline", y: curve.baseline },
      { label: "Pinned", className: "pinned", y: pin && (pin.score - minScore) / (maxScore - minScore) },
    ].filter(({ y }) => y != null && y >= 0 && y <= 1);
    const series = [
      { label: scoreLabel.split(" ")[0], className: "score" },
      { label: "Training rows", className: "training" },
    ].slice(0, curve.lines.length);

    for (const [y] of curve.ticks) this.addLine("grid", [0, 1], [y, y]);
    for (const { className, y } of referenceLines) this.addLine(className, [0, 1], [y, y]);
    series.forEach(({ className }, index) => this.addLine(className, this.xValues, curve.lines[index]));
    this.currentMarkers = this.plot.addElement("path", { class: "current" });
    this.container.replaceChildren(this.plot.element);

    const legendItems = [...series, ...referenceLines].map(({ label, className }) =>
      createHtml("span", {}, createHtml("i", { class: className }), label),
    );
    this.legend.replaceChildren(...legendItems);
  }

  addLine(className, xValues, yValues) {
    this.plot.addElement("path", { class: className, d: this.plot.buildLinePath(xValues, yValues) });
  }
}
