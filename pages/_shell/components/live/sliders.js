// Sliders that update the charts during a drag and send their values to the server on release.

// "change" alone is insufficient: it fires on every key repeat, and not at all if a drag ends at
// its initial value.
const RELEASE_EVENTS = ["pointerup", "pointercancel", "touchend", "keyup", "blur"];

class Sliders {
  constructor(parent) {
    this.element = parent.appendChild(createHtml("div", { class: "knn sliders" }));
    this.slidersByName = new Map();
    this.pendingValues = {}; // Changes that the server has not acknowledged.
    liveState.sliders = this;
  }

  update({ slider_values: serverValues, sliders: definitions }) {
    if (!this.pendingMessageId && !this.isDragging) this.pendingValues = {};
    liveState.sliderValues = { ...serverValues, ...this.pendingValues };
    const names = definitions.map(({ name }) => name);
    if (names.join() !== [...this.slidersByName.keys()].join()) {
      this.slidersByName = new Map(
        definitions.map((definition) => [definition.name, this.createSlider(definition)]),
      );
      this.element.replaceChildren(...[...this.slidersByName.values()].map(({ element }) => element));
    }
    for (const { name, values } of definitions) {
      const slider = this.slidersByName.get(name);
      slider.values = values;
      slider.input.max = values.length - 1;
      slider.input.value = values.indexOf(liveState.sliderValues[name]);
    }
    scheduleRender();
  }

  createSlider({ name, label, description }) {
    const id = `live-${name}`;
    const input = createHtml("input", { type: "range", id, min: 0, "aria-description": description });
    const valueLabel = createHtml("span", { class: "value" });
    const tickMarks = createHtml("div", { class: "marks" });
    const header = createHtml("div", { class: "title" }, createHtml("label", { for: id }, label), valueLabel);
    const element = createHtml("div", { title: description }, header, input, tickMarks);
    const slider = { element, input, valueLabel, tickMarks };

    input.addEventListener("input", () => {
      const value = slider.values[input.value];
      this.isDragging = true;
      this.pendingValues[name] = value;
      liveState.sliderValues[name] = value;
      scheduleRender();
    });
    for (const eventType of RELEASE_EVENTS) {
      input.addEventListener(eventType, () => this.commitValues());
    }
    input.addEventListener("keydown", () => {
      this.isKeyDown = true;
    });
    input.addEventListener("change", () => {
      if (!this.isKeyDown) this.commitValues();
    });
    return slider;
  }

  commitValues() {
    this.isKeyDown = false;
    if (!this.isDragging) return;
    this.isDragging = false;
    this.sendMessage({ changed_values: this.pendingValues });
  }

  render() {
    for (const [name, slider] of this.slidersByName) {
      const { input, valueLabel } = slider;
      valueLabel.textContent = liveState.sliderValues[name];
      input.setAttribute("aria-valuetext", liveState.sliderValues[name]);
      input.style.setProperty("--fill-fraction", input.value / input.max);
      if (name !== "k") this.renderTickMarks(name, slider);
    }
  }

  // One tick mark per value, styled by whether its frame is cached.
  renderTickMarks(name, { tickMarks, values }) {
    const states = values.map((value) =>
      hasFrame({ ...liveState.sliderValues, [name]: value }) ? "" : "pending",
    );
    if (tickMarks.dataset.states === states.join()) return;
    tickMarks.dataset.states = states.join();
    tickMarks.replaceChildren(
      ...states.map((state) => createHtml("span", { class: state, title: state && "Not ready yet" })),
    );
  }

  dispose() {
    if (liveState.sliders === this) liveState.sliders = null;
  }
}
