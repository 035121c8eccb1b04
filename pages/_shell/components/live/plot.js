// Base classes of the charts. Plot coordinates are normalized to [0, 1], with the origin bottom left.

const CHARACTER_WIDTH_EM = 0.53;
const TICK_LABEL_SPACING_PX = 4;
const TICK_ROTATION_DEGREES = -35;
const MarkerShape = Object.freeze({ CIRCLE: 0, DIAMOND: 1, SQUARE: 2 });

function estimateMaxLabelWidth({ ticks }, fontSize) {
  return CHARACTER_WIDTH_EM * fontSize * Math.max(0, ...ticks.map(([, label]) => label.length));
}

function createSvgText(text, x, y, anchor, transform = "") {
  return createSvg("text", { x, y, "text-anchor": anchor, transform }, text);
}

// An SVG plot area with two axes. An axis is `{ title, ticks: [[position, label], ...] }`.
class Plot {
  constructor(container, [xAxis, yAxis], aspectRatio) {
    const fontSize = parseFloat(getComputedStyle(container).fontSize);
    this.fontSize = fontSize;
    this.left = estimateMaxLabelWidth(yAxis, fontSize) + 2.2 * fontSize;
    this.top = 0.6 * fontSize;

    const availableWidth = container.clientWidth - this.left - fontSize;
    const xLabelWidth = estimateMaxLabelWidth(xAxis, fontSize);
    this.hasRotatedTicks = (xLabelWidth + TICK_LABEL_SPACING_PX) * xAxis.ticks.length > availableWidth;
    this.bottomMargin = 3 * fontSize + (this.hasRotatedTicks ? 0.6 * xLabelWidth : 0);
    const availableHeight = container.clientHeight - this.bottomMargin - this.top;
    this.height = aspectRatio ? Math.min(availableHeight, availableWidth / aspectRatio) : availableHeight;
    this.width = aspectRatio ? this.height * aspectRatio : availableWidth;

    const bounds = { x: this.left, y: this.top, width: this.width, height: this.height };
    // A nested <svg> clips its content to `bounds`.
    this.dataLayer = createSvg("svg", { ...bounds, viewBox: Object.values(bounds).join(" ") });
    this.element = createSvg(
      "svg",
      { width: container.clientWidth, height: container.clientHeight },
      createSvg("rect", { ...bounds, class: "frame" }),
      this.createAxisLabels(xAxis, yAxis),
      this.dataLayer,
    );
  }

  createAxisLabels(xAxis, yAxis) {
    const { fontSize, hasRotatedTicks } = this;
    const bottom = this.toPixelY(0);
    const centerY = this.toPixelY(0.5);
    const xTickLabels = xAxis.ticks.map(([position, label]) => {
      const x = this.toPixelX(position);
      const transform = `rotate(${hasRotatedTicks ? TICK_ROTATION_DEGREES : 0} ${x} ${bottom + fontSize})`;
      return createSvgText(label, x, bottom + 1.2 * fontSize, hasRotatedTicks ? "end" : "middle", transform);
    });
    const yTickLabels = yAxis.ticks.map(([position, label]) =>
      createSvgText(label, this.left - 0.5 * fontSize, this.toPixelY(position) + 0.35 * fontSize, "end"),
    );
    return [
      ...xTickLabels,
      ...yTickLabels,
      createSvgText(xAxis.title, this.toPixelX(0.5), bottom + this.bottomMargin - 0.4 * fontSize, "middle"),
      createSvgText(yAxis.title, fontSize, centerY, "middle", `rotate(-90 ${fontSize} ${centerY})`),
    ];
  }

  toPixelX(x) {
    return this.left + x * this.width;
  }

  toPixelY(y) {
    return this.top + (1 - y) * this.height;
  }

  // Append an SVG element to the clipped data layer, and return it.
  addElement(tag, attributes) {
    return this.dataLayer.appendChild(createSvg(tag, attributes));
  }

  // Return the SVG path data of a polyline. Points whose y is null are skipped.
  buildLinePath(xValues, yValues) {
    const points = xValues.flatMap((x, index) =>
      yValues[index] == null ? [] : `${this.toPixelX(x)},${this.toPixelY(yValues[index])}`,
    );
    return points.length ? `M${points.join("L")}` : "";
  }

  // Return the SVG path data of a marker, or "" if `x` or `y` is null. `radius` is in pixels.
  buildMarkerPath(x, y, radius, shape = MarkerShape.CIRCLE) {
    if (x == null || y == null) return "";
    const start = `M${(this.toPixelX(x) - radius).toFixed(1)},${this.toPixelY(y).toFixed(1)}`;
    const diameter = 2 * radius;
    if (shape === MarkerShape.DIAMOND) {
      const halfHeight = 1.3 * radius;
      return `${start}l${radius},${-halfHeight} ${radius},${halfHeight} ${-radius},${halfHeight}z`;
    }
    if (shape === MarkerShape.SQUARE) return `${start}v${-radius}h${diameter}v${diameter}h${-diameter}z`;
    const arc = `a${radius},${radius} 0 1 0`;
    return `${start}${arc} ${diameter},0${arc} ${-diameter},0`;
  }
}

// A <figure> with a legend. Subclasses implement `buildStaticLayers`.
class Chart {
  constructor(className) {
    this.legend = createHtml("div", { class: "legend small" });
    this.container = createHtml("div", { class: "plot" });
    this.element = createHtml("figure", { class: className }, this.legend, this.container);
    new ResizeObserver(scheduleRender).observe(this.container);
  }

  // Call `buildStaticLayers(...args)` only if `dataKey` or the container's size has changed.
  ensureStaticLayers(dataKey, ...args) {
    const layoutKey = [dataKey, this.container.clientWidth, this.container.clientHeight].join();
    if (layoutKey === this.layoutKey) return;
    this.layoutKey = layoutKey;
    this.buildStaticLayers(...args);
  }
}
