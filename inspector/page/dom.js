// Builds elements, and updates a part of the page in place. Text from the game only ever becomes text nodes.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props */

const HANDLERS = ["onclick", "ondblclick", "onchange", "oninput", "onkeydown", "onblur", "onpointerdown", "onsubmit"];

/** Control characters would be invisible, and those that set a direction would reorder the text around them. */
const UNPRINTABLE = /(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/**
 * Writes what cannot be shown as Lua's escapes, so that the text of a string is still its source.
 * @param {string} text
 */
function printable(text) {
  return text.replace(UNPRINTABLE, (letter) => {
    const digits = letter.charCodeAt(0).toString(16).padStart(2, "0");
    return letter < "\x80" ? `\\x${digits}` : `\\u{${digits}}`;
  });
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function toNodes(children) {
  return children
    .flat(4)
    .flatMap((child) =>
      child instanceof Node ? [child] : child || child === 0 ? [document.createTextNode(printable(String(child)))] : [],
    );
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  // The page's security policy allows styles only through the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Props} props
 * @param {Child[]} children
 * @returns {E}
 */
function fill(element, props, children) {
  element.append(...toNodes(children));
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function" || name === "checked") Reflect.set(element, name, value);
    else if (name.startsWith("aria-") && value !== undefined) element.setAttribute(name, String(value));
    else if (value !== undefined && value !== false) setAttribute(element, name, value === true ? "" : String(value));
  }
  if (element instanceof HTMLSelectElement) element.value = String(props.value ?? "");
  return element;
}

/**
 * Makes an HTML element. A `data-key` among its props identifies it to `patch`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {...Child} children
 */
export function h(tag, props = {}, ...children) {
  return fill(document.createElement(tag), props, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {...Child} children
 */
export function svg(tag, props = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const { value, checked } = /** @type {HTMLInputElement} */ (fresh);
  const isInUse = old === document.activeElement;
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  // Changing the options of a list that is open would close it.
  if (old instanceof HTMLSelectElement && isInUse && old.length > 1) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  const isBox = old instanceof HTMLInputElement || old instanceof HTMLTextAreaElement;
  // Until a box's value has been set, it follows its default, which would move under the user's cursor.
  if (isBox && isInUse) old.value = String(old.value);
  for (const attribute of fresh.attributes) {
    if (old.getAttribute(attribute.name) !== attribute.value) setAttribute(old, attribute.name, attribute.value);
  }
  patch(old, [...fresh.childNodes]);
  if (old instanceof HTMLInputElement) old.checked = checked;
  if ((isBox || old instanceof HTMLSelectElement) && !isInUse) old.value = value;
}

/**
 * Gives an element new children, but keeps the present ones where they match. So the focus, the selection, scrolling and
 * what is being typed all outlast a refresh.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patch(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const alike = unused.get(identity(node)) ?? [];
    unused.set(identity(node), alike);
    alike.push(node);
  }
  const nodes = toNodes(children).map((fresh) => {
    const old = unused.get(identity(fresh))?.pop();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
