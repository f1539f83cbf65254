// Describes elements, and patches the page to match, so that focus and selections survive updates.
// A string only ever becomes a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";
/** These follow the user as well, so they are set as properties, and only when they change. */
const PROPERTIES = new Set(["value", "checked"]);

/** @typedef {Record<string, unknown>} Attributes */
/** @typedef {Tag | Element | string} Part */
/** @typedef {Part | number | false | null | undefined} Item */
/** @typedef {Item | Item[]} Child */

/** An element, described. */
export class Tag {
  /**
   * @param {string} name
   * @param {Attributes} attributes
   * @param {Part[]} children
   */
  constructor(name, attributes, children) {
    this.name = name;
    this.attributes = attributes;
    this.children = children;
  }
}

/** @type {WeakMap<Node, Attributes>} */
const applied = new WeakMap();
/** @type {WeakSet<Node>} */
const adopted = new WeakSet();
let paint = () => {};
let scheduled = false;
/** @type {HTMLElement | null} */
let wantsFocus = null;

/**
 * Describes an element, such as `h("p.note", "text")`. An element whose `key` changes is made
 * anew, `style` is an object, and an `on...` handler is followed by a redraw.
 * @param {string} selector A tag and its classes.
 * @param {Attributes | Child} [first] Its attributes, or else its first child.
 * @param {...Child} rest
 */
export function h(selector, first, ...rest) {
  const attributes = areAttributes(first) ? first : {};
  const children = areAttributes(first) ? rest : [first, ...rest];
  const [name, ...classes] = selector.split(".");
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  // A child that is left out keeps its place, so that its siblings keep their elements.
  const parts = children.flat().map((child) => {
    return typeof child === "number" ? String(child) : child || "";
  });
  return new Tag(name, { ...attributes, class: names || null }, parts);
}

/**
 * @param {Attributes | Child} argument
 * @returns {argument is Attributes}
 */
function areAttributes(argument) {
  return argument?.constructor === Object;
}

/**
 * Keeps `root` showing what `view` describes.
 * @param {Element} root
 * @param {() => Tag} view
 */
export function mount(root, view) {
  paint = () => {
    patchChildren(root, [view()]);
    // A browser heeds `autofocus` only once in a page's life.
    if (document.activeElement === document.body && wantsFocus?.isConnected) wantsFocus.focus();
    wantsFocus = null;
  };
  redraw();
}

/** Brings the page up to date before the next frame. */
export function redraw() {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    paint();
  });
}

/**
 * A handler that is given its control's value.
 * @param {(value: string) => void} take
 * @returns {(event: Event) => void}
 */
export function withValue(take) {
  return (event) => take(/** @type {HTMLInputElement} */ (event.target).value);
}

/**
 * A form's handler, in place of the browser's own.
 * @param {() => unknown} submit
 * @returns {(event: Event) => unknown}
 */
export function submitting(submit) {
  return (event) => {
    event.preventDefault();
    return submit();
  };
}

/**
 * @param {Element} parent
 * @param {Part[]} parts
 */
function patchChildren(parent, parts) {
  parts.forEach((part, index) => {
    const old = parent.childNodes.item(index);
    const node = old && fits(old, part) ? old : create(part, parent);
    if (typeof part === "string") {
      if (node.nodeValue !== part) node.nodeValue = part;
    } else if (!(part instanceof Element)) {
      // A menu's value can only be set once it has its options.
      patchChildren(/** @type {Element} */ (node), part.children);
      patchAttributes(/** @type {HTMLElement} */ (node), part.attributes);
    }
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > parts.length) parent.lastChild?.remove();
}

/**
 * @param {Node} node
 * @param {Part} part
 */
function fits(node, part) {
  if (typeof part === "string") return node instanceof Text;
  if (part instanceof Element || adopted.has(node)) return node === part;
  const sameTag = node instanceof Element && node.localName === part.name;
  return sameTag && applied.get(node)?.key === part.attributes.key;
}

/**
 * @param {Part} part
 * @param {Element} parent
 * @returns {ChildNode}
 */
function create(part, parent) {
  if (typeof part === "string") return new Text(part);
  if (part instanceof Element) {
    adopted.add(part);
    return part;
  }
  const isSvg = part.name === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, part.name) : document.createElement(part.name);
}

/**
 * @param {HTMLElement} element
 * @param {Attributes} attributes
 */
function patchAttributes(element, attributes) {
  const before = applied.get(element) ?? {};
  for (const name of Object.keys({ ...attributes, ...before })) {
    if (name !== "key" && attributes[name] !== before[name]) set(element, name, attributes[name]);
  }
  applied.set(element, attributes);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {unknown} value
 */
function set(element, name, value) {
  if (name.startsWith("on")) {
    Reflect.set(element, name, typeof value === "function" ? redrawing(value) : null);
  } else if (name === "style") {
    element.style.cssText = "";
    Object.assign(element.style, value);
  } else if (name === "autofocus") {
    if (value) wantsFocus = element;
  } else if (PROPERTIES.has(name)) {
    Reflect.set(element, name, value ?? "");
  } else if (value === false || value === null || value === undefined) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @param {Function} handler
 * @returns {(event: Event) => Promise<void>}
 */
function redrawing(handler) {
  return async (event) => {
    redraw();
    await handler(event);
    redraw();
  };
}
