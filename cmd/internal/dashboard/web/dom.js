// Building and updating the page. Text gets into it only here, and only ever as text.

const handlers = ['onclick', 'onchange'];

// Controls, the marks that turn text round or hide in it, and bytes that were not UTF-8.
const invisible = /\ufffd[0-9a-f]{2}|(?!\p{Join_Control})[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function visible(text, keepLines) {
  return String(text).replace(invisible, found => {
    if (found[0] === '\ufffd') return '\\x' + found.slice(1);
    if (found === '\n' || found === '\t') return keepLines ? found : { '\n': '\\n', '\t': '\\t' }[found];
    const code = found.codePointAt(0);
    if (code > 0xffff) return '\\U' + code.toString(16).padStart(8, '0');
    return code < 0x80 ? '\\x' + code.toString(16).padStart(2, '0') : '\\u' + code.toString(16).padStart(4, '0');
  });
}

const absent = value => value === undefined || value === null || value === false;

// h('a.row', {href}, ...children) makes an element. An attribute named key identifies it among its
// siblings, and one that starts with -- is a style variable.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  element.className = classes.join(' ').trim();
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (absent(value)) continue;
    if (name === 'key' || handlers.includes(name)) element[name] = value;
    else if (name.startsWith('--')) element.style.setProperty(name, value);
    else element.setAttribute(name, visible(value, name === 'title'));
  }
  for (const child of children.flat(Infinity)) {
    if (!absent(child) && child !== '') element.append(child instanceof Node ? child : visible(child, tag === 'pre'));
  }
  return element;
}

// show gives parent these children. What has not changed stays in place, and so keeps its focus,
// its selection and its scroll position.
export function show(parent, ...children) {
  patchChildren(parent, [...h('', children).childNodes]);
}

function patchChildren(parent, wanted) {
  const keys = new Set(wanted.map(node => node.key));
  const keyed = new Map();
  for (const node of [...parent.childNodes]) {
    if (!keys.has(node.key)) node.remove();
    else if (node.key !== undefined) keyed.set(node.key, node);
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    const old = node.key !== undefined ? keyed.get(node.key) : next?.key === undefined && next;
    if (old?.nodeName !== node.nodeName) {
      parent.insertBefore(node, next);
      continue;
    }
    keyed.delete(node.key);
    if (old === next) next = next.nextSibling;
    else parent.insertBefore(old, next);
    patch(old, node);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (value === old.getAttribute(name)) continue;
    if (name === 'style') old.style.cssText = value ?? ''; // the page's policy forbids the attribute
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of handlers) old[name] = node[name];
  patchChildren(old, [...node.childNodes]);
}
