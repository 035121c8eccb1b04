// The headline, the scores, the score curve and the decision surface for the current slider values.

class LiveCharts {
  constructor(parent) {
    this.headline = createHtml("h5");
    this.scoreList = createHtml("div", { class: "scores" });
    this.curve = new ScoreCurve();
    this.surface = new DecisionSurface(() => {
      if (!this.data.can_open) return;
      this.sendMessage({ position: liveState.queryPosition, slider_values: liveState.sliderValues });
    });
    this.element = createHtml(
      "div",
      { class: "knn charts", "aria-busy": true },
      this.headline,
      this.scoreList,
      createHtml("div", { class: "figures" }, this.curve.element, this.surface.element),
    );
    parent.append(this.element);
    liveState.charts = this;
  }

  update(data) {
    if (data.fingerprint !== liveState.fingerprint) {
      liveState.fingerprint = data.fingerprint;
      liveState.framesByStep = new Map();
      liveState.queryResult = null;
    }
    if (data.data_key !== this.data?.data_key) this.surface.setQueryPosition(data.query_point);
    this.data = data;
    this.headline.hidden = !data.with_summary;
    this.element.classList.toggle("without-curve", !data.with_curve);
    if (data.frames) cacheFrames(data.frames);
    scheduleRender();
  }

  render() {
    const { lesson, pin, with_curve: hasCurve, can_open: canOpen } = this.data;
    const { framesByStep, sliderValues } = liveState;
    const frames = framesByStep.get(getStepKey(sliderValues));
    const kIndex = frames?.k_values.indexOf(Number(sliderValues.k)) ?? -1;
    const isLoading = kIndex < 0;
    this.element.setAttribute("aria-busy", isLoading);
    if (isLoading) {
      // CSS dims the stale charts. Clear the scores, which belong to other slider values.
      this.headline.textContent = "This setting is not ready yet.";
      this.renderScores([{ label: "Scoring", value: "…" }]);
      return;
    }

    const matchesLesson =
      lesson && ["k", "weights", "p"].every((name) => lesson.slider_values[name] === sliderValues[name]);
    this.headline.textContent = matchesLesson ? lesson.summary : frames.summaries[kIndex];
    const scores = [
      { label: frames.label, value: frames.score_labels[kIndex], description: frames.description },
      { label: "Baseline", value: frames.baseline },
    ];
    if (pin) scores.push({ label: pin.label, value: pin.score_label });
    this.renderScores(scores);
    if (hasCurve) this.curve.render(frames, kIndex, pin);
    this.surface.render(frames, kIndex, canOpen);
  }

  renderScores(scores) {
    const scoreElements = scores.map(({ label, value, description }) =>
      createHtml(
        "div",
        { class: "score" },
        createHtml("div", { class: "label" }, label),
        createHtml("output", {}, value),
        description ? createHtml("span", { class: "small" }, description) : null,
      ),
    );
    this.scoreList.replaceChildren(...scoreElements);
  }

  dispose() {
    if (liveState.charts !== this) return;
    liveState.charts = null;
    liveState.queryPosition = null;
    liveState.queryResult = null;
  }
}
