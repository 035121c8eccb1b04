// The decision surface over two features, with the neighbors of the query point.

const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ARROW_STEPS_PER_AXIS = 40;
const ANCHOR_DELAY_MS = 400;
const MAX_POINTS_WITH_LARGE_MARKERS = 400;
const MAX_NEIGHBORS_WITH_LARGE_MARKERS = 25;
const QUERY_MARKER_RADIUS_PX = 3;

class DecisionSurface extends Chart {
  // `onOpen` is called when the user opens the query point in the what-if view.
  constructor(onOpen) {
    super("surface");
    this.onOpen = onOpen;
    this.readout = createHtml("div", { class: "readout", "aria-live": "polite" });
    this.caption = createHtml("div", { class: "small" });
    this.element.append(createHtml("figcaption", {}, this.readout, this.caption));

    const { container } = this;
    populateElement(container, {
      tabindex: 0,
      role: "application",
      "aria-label": "Plot of the model. Arrow keys move a query point, and list its neighbours.",
    });
    container.addEventListener("pointermove", (event) => this.handlePointerMove(event));
    container.addEventListener("pointerdown", (event) => this.handlePointerMove(event));
    container.addEventListener("pointerleave", () => this.setQueryPosition(this.anchorPosition));
    container.addEventListener("pointerup", (event) => this.handlePointerUp(event));
    container.addEventListener("keydown", (event) => this.handleKeyDown(event));
  }

  // Return the event's position in plot coordinates, or null if it is outside the plot area.
  getEventPosition({ clientX, clientY }) {
    const { plot } = this;
    if (!plot) return null;
    const { left, top } = this.container.getBoundingClientRect();
    const x = (clientX - left - plot.left) / plot.width;
    const y = 1 - (clientY - top - plot.top) / plot.height;
    return x >= 0 && x <= 1 && y >= 0 && y <= 1 ? [x, y] : null;
  }

  handlePointerMove(event) {
    this.setQueryPosition(this.getEventPosition(event) ?? this.anchorPosition, ANCHOR_DELAY_MS);
  }

  handlePointerUp(event) {
    const position = this.getEventPosition(event);
    if (!position) return;
    this.setQueryPosition(position);
    // Touch input has no hover, so a tap only moves the query point. The readout's button opens it.
    if (event.pointerType === "mouse" && event.button === 0) this.openQueryPoint();
  }

  handleKeyDown(event) {
    if (event.key === "Enter") this.openQueryPoint();
    if (event.key === "Escape") this.setQueryPosition(null);
    const direction = ARROW_DIRECTIONS[event.key];
    if (!direction) return;
    event.preventDefault();
    const position = (liveState.queryPosition ?? [0.5, 0.5]).map((coordinate, axis) =>
      Math.min(1, Math.max(0, coordinate + direction[axis] / ARROW_STEPS_PER_AXIS)),
    );
    this.setQueryPosition(position);
  }

  // A `position` that is unchanged for `anchorDelayMs` becomes `anchorPosition`. The query point
  // returns there when the pointer leaves the plot, so it stays visible while a slider is dragged.
  setQueryPosition(position, anchorDelayMs = 0) {
    clearTimeout(this.anchorTimer);
    if (anchorDelayMs) this.anchorTimer = setTimeout(() => this.setQueryPosition(position), anchorDelayMs);
    else this.anchorPosition = position;
    liveState.queryPosition = position ?? null;
    if (!position) liveState.queryResult = null;
    scheduleRender();
  }

  openQueryPoint() {
    if (liveState.queryPosition) this.onOpen();
  }

  render(frames, kIndex, canOpen) {
    const surface = frames.surface;
    this.ensureStaticLayers(frames.fingerprint, surface);
    if (frames.image) this.renderRegions(frames, kIndex);
    else this.renderPredictionLine(frames.lines[kIndex]);
    this.renderMisclassifiedPoints(surface, frames.misclassified?.[kIndex] ?? "");
    this.caption.textContent = frames.caption;
    if (this.renderedQueryResult !== liveState.queryResult) {
      this.renderedQueryResult = liveState.queryResult;
      this.renderQueryResult(surface, liveState.queryResult, canOpen);
    }
  }

  buildStaticLayers(surface) {
    const plot = new Plot(this.container, surface.axes, surface.aspect_ratio);
    this.plot = plot;
    const style = `left: ${plot.left}px; top: ${plot.top}px; width: ${plot.width}px; height: ${plot.height}px`;
    this.canvas = createHtml("canvas", { style, class: surface.classes ? "classes" : "" });
    this.markerRadius = plot.fontSize / (surface.x.length > MAX_POINTS_WITH_LARGE_MARKERS ? 5 : 4);

    const indicesByCode = Map.groupBy(surface.codes.keys(), (index) => surface.codes[index]);
    for (const [code, indices] of indicesByCode) {
      const shape = getMarkerShape(surface, code);
      const markerPaths = indices.map((index) =>
        plot.buildMarkerPath(surface.x[index], surface.y[index], this.markerRadius, shape),
      );
      plot.addElement("path", { class: "points", fill: getColor(surface, code), d: markerPaths.join("") });
    }
    this.misclassifiedMarkers = plot.addElement("path", { class: "misclassified" });
    this.predictionLine = plot.addElement("path", { class: "model" });
    this.queryOverlay = plot.addElement("g");
    this.container.replaceChildren(this.canvas, plot.element);
    this.legend.replaceChildren(...createSurfaceLegend(surface));
    this.renderedQueryResult = undefined; // Differs from null too, so the overlay is rendered again.
  }

  // `image` is a vertical sprite sheet with one tile per value of k.
  renderRegions({ image, k_values: kValues }, kIndex) {
    const tileHeight = image.height / kValues.length;
    this.canvas.width = image.width;
    this.canvas.height = tileHeight;
    this.canvas.getContext("2d").drawImage(image, 0, -kIndex * tileHeight);
  }

  // Render a step function with one segment of equal width per prediction.
  renderPredictionLine(predictions) {
    const cellCount = predictions.length;
    const xValues = predictions.flatMap((_, index) => [index / cellCount, (index + 1) / cellCount]);
    const yValues = predictions.flatMap((y) => [y, y]);
    this.predictionLine.setAttribute("d", this.plot.buildLinePath(xValues, yValues));
  }

  // `base64Mask` has one bit per point, most significant bit first.
  renderMisclassifiedPoints(surface, base64Mask) {
    const maskBytes = atob(base64Mask);
    const isMisclassified = (index) => maskBytes.charCodeAt(index >> 3) & (128 >> (index & 7));
    const markerPaths = surface.x.map((x, index) =>
      isMisclassified(index) ? this.plot.buildMarkerPath(x, surface.y[index], this.markerRadius + 1.5) : "",
    );
    this.misclassifiedMarkers.setAttribute("d", markerPaths.join(""));
  }

  renderQueryResult(surface, queryResult, canOpen) {
    this.container.classList.toggle("has-query", Boolean(queryResult));
    if (queryResult) {
      this.renderQueryOverlay(surface, queryResult);
      this.renderReadout(surface, queryResult, canOpen);
    } else {
      this.queryOverlay.replaceChildren();
      this.readout.replaceChildren("Point at the plot to see that point's neighbours.");
    }
  }

  renderQueryOverlay(surface, { position: [queryX, queryY], markers: neighbors, ball }) {
    const { plot } = this;
    const [xValues, yValues, codes, weights] = neighbors;
    const maxWeight = Math.max(...weights);
    const weightScale = xValues.length > MAX_NEIGHBORS_WITH_LARGE_MARKERS ? 0.4 : 0.9;
    const linkPaths = xValues.map((x, index) =>
      x == null ? "" : plot.buildLinePath([queryX, x], [queryY, yValues[index]]),
    );
    const neighborMarkers = codes.map((code, index) => {
      const radius = this.markerRadius * (0.9 + weightScale * Math.sqrt(weights[index] / maxWeight));
      return createSvg("path", {
        class: "neighbour",
        fill: getColor(surface, code),
        d: plot.buildMarkerPath(xValues[index], yValues[index], radius, getMarkerShape(surface, code)),
      });
    });
    this.queryOverlay.replaceChildren(
      createSvg("path", { class: "ball", d: ball ? plot.buildLinePath(...ball) : "" }),
      createSvg("path", { class: "neighbour-links", d: linkPaths.join("") }),
      ...neighborMarkers,
      createSvg("path", { class: "query-point", d: plot.buildMarkerPath(queryX, queryY, QUERY_MARKER_RADIUS_PX) }),
    );
  }

  renderReadout(surface, { summary, legend: neighborLabels }, canOpen) {
    const openButton = canOpen && createHtml("button", { type: "button" }, "Open in what-if");
    if (openButton) openButton.onclick = () => this.openQueryPoint();
    const legendItems = neighborLabels.map(([label, code]) =>
      createHtml("span", {}, code != null && createSwatch(getColor(surface, code)), label),
    );
    this.readout.replaceChildren(
      createHtml("div", {}, summary, " ", openButton),
      createHtml("div", { class: "legend small neighbours" }, legendItems),
    );
  }
}

function getColor({ palette }, code) {
  return palette[code % palette.length];
}

// More than four classes are hard to distinguish by color, so the shape changes every four codes.
function getMarkerShape({ classes }, code) {
  return classes ? (code >> 2) % 3 : MarkerShape.CIRCLE;
}

// Return the legend's elements: swatches for classification, or a color bar for regression.
function createSurfaceLegend(surface) {
  const { target, classes, color_ticks: colorTicks, palette } = surface;
  if (classes) {
    const suffix = classes.length ? "" : ": too many classes for a legend. Point at the plot.";
    const legendItems = classes.map(([label, code]) =>
      createHtml("span", {}, createSwatch(getColor(surface, code)), label),
    );
    return [createHtml("span", {}, target, suffix), ...legendItems];
  }
  if (!colorTicks) return [];
  const tickLabels = colorTicks.map(([position, label]) =>
    createHtml("span", { style: `left: ${position * 100}%` }, label),
  );
  const style = `--gradient: linear-gradient(to right, ${palette})`;
  return [createHtml("span", {}, target), createHtml("span", { class: "scale", style }, tickLabels)];
}
