// Brings what is shown up to date in place, so that focus, scrolling and selected text survive a refresh.
// Listeners are not carried over: patched content names its actions in attributes, and an ancestor listens.

/** @param {Node} node */
function holdsSelection(node) {
  const selection = getSelection();
  return Boolean(selection && !selection.isCollapsed && selection.containsNode(node, true));
}

/**
 * Whether the reader has the keyboard or a text selection in it.
 * @param {Node} node
 */
export function isInUse(node) {
  return node.contains(document.activeElement) || holdsSelection(node);
}

/**
 * Children match by `data-key`, or else by kind and order.
 * @param {Node[]} children
 * @returns {Map<string, Node>}
 */
function byKey(children) {
  const seen = new Map();
  return new Map(
    children.map((child) => {
      const kind = `${child.nodeName} ${child instanceof Element ? child.getAttribute('data-key') : ''}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${seen.get(kind)} ${kind}`, child];
    }),
  );
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return shown;
  if (shown instanceof Element && fresh instanceof Element) {
    for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    patch(shown, [...fresh.childNodes]);
  } else if (!holdsSelection(shown)) {
    shown.nodeValue = fresh.nodeValue;
  }
  return shown;
}

/**
 * @param {Element} parent
 * @param {Node[]} children What it should hold; they are used up.
 */
export function patch(parent, children) {
  const old = byKey([...parent.childNodes]);
  const wanted = [...byKey(children)].map(([key, fresh]) => {
    const shown = old.get(key);
    old.delete(key);
    return shown ? update(shown, fresh) : fresh;
  });
  for (const unwanted of old.values()) parent.removeChild(unwanted);
  wanted.forEach((child, index) => {
    if (parent.childNodes[index] === child) return;
    if (child.parentNode === parent && isInUse(child)) {
      // Moving it would drop its focus or selection, so those in its way move instead.
      while (parent.childNodes[index] !== child) parent.childNodes[index].remove();
    } else {
      parent.insertBefore(child, parent.childNodes[index] ?? null);
    }
  });
}
