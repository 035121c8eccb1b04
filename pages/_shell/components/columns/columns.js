// The feature selector: one row with a checkbox per table column. Rows are created on scroll.

const ROW_BATCH_SIZE = 40;
const MAX_COLUMNS_WITHOUT_SEARCH = 20;

class ColumnSelector {
  constructor(parent) {
    this.pendingSelections = new Map(); // Column name -> checked, until the server acknowledges it.
    this.rowLimit = ROW_BATCH_SIZE;
    this.searchInput = createHtml("input", {
      type: "search",
      placeholder: "Find a column",
      "aria-label": "Find a column",
    });
    this.selectAllCheckbox = createHtml("input", {
      type: "checkbox",
      "aria-label": "Use all of these columns",
    });
    this.targetHeader = createHtml("th");
    this.tableBody = createHtml("tbody");
    const headerRow = createHtml(
      "tr",
      {},
      createHtml("th", {}, this.selectAllCheckbox),
      ["Column", "Type", "Missing"].map((title) => createHtml("th", {}, title)),
      this.targetHeader,
      createHtml("th", {}, "Values"),
    );
    const table = createHtml("table", {}, createHtml("thead", {}, headerRow), this.tableBody);
    this.scrollContainer = createHtml("div", {}, table);
    parent.append(createHtml("div", { class: "knn columns" }, this.searchInput, this.scrollContainer));

    this.searchInput.oninput = () => this.render();
    this.selectAllCheckbox.onchange = () => this.setAllSelected(this.selectAllCheckbox.checked);
    this.scrollContainer.onscroll = () => this.handleScroll();
  }

  update(data) {
    if (data.data_key !== this.data?.data_key) {
      this.rowsByName = new Map();
      this.tableBody.replaceChildren();
      const legendItems = data.classes.map(([label, color]) =>
        createHtml("span", {}, color && createSwatch(color), label),
      );
      this.targetHeader.replaceChildren(data.target_label, createHtml("div", { class: "legend" }, legendItems));
    }
    if (!this.pendingMessageId) this.pendingSelections.clear();
    this.data = data;
    this.statusByName = new Map(data.column_statuses);
    this.searchInput.hidden = data.columns.length <= MAX_COLUMNS_WITHOUT_SEARCH;
    if (this.searchInput.hidden) this.searchInput.value = "";
    this.render();
  }

  handleScroll() {
    const { scrollTop, clientHeight, scrollHeight } = this.scrollContainer;
    const isNearBottom = scrollTop + 2 * clientHeight >= scrollHeight;
    if (isNearBottom && this.rowLimit < this.matchingColumns.length) {
      this.rowLimit += ROW_BATCH_SIZE;
      this.render();
    }
  }

  isSelected = ({ name }) => this.pendingSelections.get(name) ?? this.statusByName.get(name).is_used;

  // "Select all" skips the columns that have an exclusion reason, such as identifiers.
  getEligibleColumns() {
    return this.matchingColumns.filter(({ name }) => this.statusByName.get(name).is_eligible);
  }

  getUnlockedColumns() {
    return this.matchingColumns.filter(({ name }) => !this.statusByName.get(name).is_locked);
  }

  setAllSelected(isSelected) {
    this.setSelected(isSelected ? this.getEligibleColumns() : this.getUnlockedColumns(), isSelected);
  }

  setSelected(columns, isSelected) {
    for (const { name } of columns) this.pendingSelections.set(name, isSelected);
    this.sendMessage({ selections: [...this.pendingSelections] });
    this.render();
  }

  render() {
    const query = this.searchInput.value.trim().toLowerCase();
    this.matchingColumns = this.data.columns.filter(({ name }) => name.toLowerCase().includes(query));
    const rows = this.matchingColumns.slice(0, this.rowLimit).map((column) => this.renderRow(column));

    // Reinserting a row removes its keyboard focus, so only append if the mounted rows are a prefix.
    const isPrefix = [...this.tableBody.children].every((row, index) => row === rows[index]);
    if (!isPrefix) this.tableBody.replaceChildren();
    this.tableBody.append(...rows.slice(this.tableBody.children.length));

    const hasSelection = this.matchingColumns.some(this.isSelected);
    this.selectAllCheckbox.checked = hasSelection && this.getEligibleColumns().every(this.isSelected);
    this.selectAllCheckbox.indeterminate = hasSelection && !this.selectAllCheckbox.checked;
  }

  // Return the column's <tr>, created on first use and updated to the current status.
  renderRow(column) {
    if (!this.rowsByName.has(column.name)) this.rowsByName.set(column.name, this.createRow(column));
    const { element, checkbox, reasonLabel } = this.rowsByName.get(column.name);
    const status = this.statusByName.get(column.name);
    checkbox.checked = this.isSelected(column);
    checkbox.disabled = status.is_locked;
    reasonLabel.textContent = status.reason;
    if (status.is_locked) element.className = "locked";
    else element.className = checkbox.checked ? "" : "unused";
    return element;
  }

  createRow(column) {
    const id = `column-${this.rowsByName.size}`;
    const checkbox = createHtml("input", { type: "checkbox", id });
    checkbox.onchange = () => this.setSelected([column], checkbox.checked);
    const reasonLabel = createHtml("div", { class: "small" });
    const cellContents = [
      checkbox,
      [createHtml("label", { for: id }, column.name), reasonLabel],
      column.column_type,
      column.missing_count,
      this.createProfileChart(column),
      column.values,
    ];
    const element = createHtml("tr", {}, cellContents.map((content) => createHtml("td", {}, content)));
    return { element, checkbox, reasonLabel };
  }

  // One stacked bar per bin or category. Its width is the percentage of the rows that it contains.
  createProfileChart({ name, bars }) {
    let x = 0;
    const barGroups = bars.map(([label, width, ...heights]) => {
      let y = 100;
      const segments = heights.map((height, index) => {
        y -= height;
        const fill = this.data.palette[index];
        return createSvg("rect", { x, y, width: Math.max(width - 1, 0.6), height, fill });
      });
      x += width;
      return createSvg("g", {}, createSvg("title", {}, label), segments);
    });
    const attributes = {
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${this.data.target_label}, by ${name}`,
    };
    return createSvg("svg", attributes, barGroups);
  }
}

export default (context) => mountComponent(ColumnSelector, context);
