// DOM helpers and the mount logic of all components. Strings become text nodes, never HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

// Nested arrays in `children` are flattened. null, undefined and false are skipped.
function populateElement(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

function createHtml(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

function createSvg(tag, attributes = {}, ...children) {
  return populateElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function createSwatch(color) {
  return createHtml("span", { class: "swatch", style: `background: ${color}` });
}

const instancesByParent = new WeakMap();

// Streamlit calls this whenever `data` changes. `Component` is instantiated once per parent element,
// must implement `update(data)` and may implement `dispose()`. The instance gets two members:
// - `sendMessage(message)` sends a message to the server.
// - `pendingMessageId` is set until the server acknowledges the last message. While it is set,
//   `data` is stale and the instance's local state takes precedence.
function mountComponent(Component, { parentElement, data, setStateValue }) {
  if (!instancesByParent.has(parentElement)) {
    instancesByParent.set(parentElement, new Component(parentElement));
  }
  const instance = instancesByParent.get(parentElement);
  instance.sendMessage = (message) => {
    instance.pendingMessageId = `${Date.now()} ${Math.random()}`;
    setStateValue("message", { ...message, id: instance.pendingMessageId });
  };
  if (instance.pendingMessageId === data.acknowledged_id) instance.pendingMessageId = null;
  instance.update(data);
  return () => instance.dispose?.();
}
