// Zoom and search for a flame graph as an SVG file. output/profile/svg.c draws the graph and embeds this script, which
// is no part of the page. It is a classic script inside CDATA, so it imports nothing.

/**
 * @typedef {object} Frame
 * @property {SVGGElement} group
 * @property {SVGRectElement} box
 * @property {SVGTextElement} label
 * @property {string} name
 * @property {number} depth
 * @property {number} start from 0 to 1, as is `width`
 * @property {number} width
 * @property {number} end the index behind its last callee
 */

(() => {
  const LEAST_CHARACTERS = 4;
  const LEAST_PIXELS = 0.1;
  const HINT = 'Click a frame to zoom. Esc resets.';

  const svg = /** @type {SVGSVGElement} */ (document.querySelector('svg'));
  const margin = Number(svg.dataset.margin);
  const inset = Number(svg.dataset.inset);
  const characterWidth = Number(svg.dataset.character);
  const frames = readFrames();
  const indexes = new Map(frames.map((frame, index) => [/** @type {Element} */ (frame.group), index]));
  let zoomed = 0;
  /** @type {number[]} the indexes of the matches that are not below another, so that no stack counts twice */
  let outermost = [];

  /** @returns {Frame[]} each before its callees */
  function readFrames() {
    const groups = /** @type {NodeListOf<SVGGElement>} */ (svg.querySelectorAll('.frame'));
    /** @type {Frame[]} */
    const open = [];
    return [...groups].map((group, index) => {
      const frame = {
        group,
        box: /** @type {SVGRectElement} */ (group.querySelector('rect')),
        label: /** @type {SVGTextElement} */ (group.querySelector('text')),
        name: group.dataset.name ?? '',
        depth: Number(group.dataset.depth),
        start: Number(group.dataset.start),
        width: Number(group.dataset.width),
        end: groups.length,
      };
      for (const closed of open.splice(frame.depth)) closed.end = index;
      open.push(frame);
      return frame;
    });
  }

  /**
   * @param {string} tag
   * @param {Record<string, string>} attributes
   * @param {...(Node | string)} children
   */
  function make(tag, attributes, ...children) {
    const namespace = tag === 'foreignObject' ? svg.namespaceURI : 'http://www.w3.org/1999/xhtml';
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  const field = /** @type {HTMLInputElement} */ (
    make('input', { type: 'search', 'aria-label': 'Search', placeholder: 'Search: text or regex ( / )' })
  );
  const reset = /** @type {HTMLButtonElement} */ (make('button', { type: 'button' }, 'Reset zoom'));
  const matched = make('span', { id: 'matched', role: 'status' });
  const lead = make('button', { type: 'button', hidden: '' }, 'Show the matches');
  const details = make('span', { id: 'details' }, HINT);
  const controls = make(
    'foreignObject',
    { x: String(margin), y: svg.dataset.controls ?? '0', height: '28' },
    make('div', { id: 'controls' }, field, reset, matched, lead, details),
  );

  /**
   * @param {string} text
   * @param {number} pixels
   */
  function fit(text, pixels) {
    const room = Math.floor((pixels - 2 * inset) / characterWidth);
    const characters = [...text];
    if (characters.length <= room) return text;
    return room < LEAST_CHARACTERS ? '' : `${characters.slice(0, room - 1).join('')}…`;
  }

  function draw() {
    const pixels = Math.max(svg.getBoundingClientRect().width - 2 * margin, 1);
    const focus = frames[zoomed];
    frames.forEach((frame, index) => {
      const isCaller = index < zoomed && frame.end > zoomed;
      const width = isCaller ? pixels : (pixels * frame.width) / focus.width;
      const isShown = isCaller || (index >= zoomed && index < focus.end && width >= LEAST_PIXELS);
      frame.group.classList.toggle('hidden', !isShown);
      frame.group.classList.toggle('caller', isCaller);
      if (!isShown) return;
      const left = margin + (isCaller ? 0 : (pixels * (frame.start - focus.start)) / focus.width);
      frame.box.setAttribute('x', String(left));
      frame.box.setAttribute('width', String(width));
      frame.label.setAttribute('x', String(left + inset));
      frame.label.textContent = fit(frame.name + frame.group.dataset.remark, width);
    });
    controls.setAttribute('width', String(pixels));
    reset.disabled = zoomed === 0;
  }

  /** @param {number} index */
  function zoom(index) {
    zoomed = index;
    draw();
    describeMatches();
  }

  /**
   * Names are full of brackets and stars, so the text is taken as a regex only if no name contains it literally.
   * @param {string} text
   * @returns {(name: string) => boolean}
   */
  function makeMatcher(text) {
    const lower = text.toLowerCase();
    const holds = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
    if (frames.some((frame) => holds(frame.name))) return holds;
    try {
      const pattern = new RegExp(text, 'i');
      return (name) => pattern.test(name);
    } catch {
      return holds;
    }
  }

  /** @param {string} key */
  function addShares(key) {
    const percent = 100 * outermost.reduce((sum, index) => sum + Number(frames[index].group.dataset[key]), 0);
    return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
  }

  function search() {
    const matches = field.value ? makeMatcher(field.value) : () => false;
    let end = 0;
    outermost = [];
    frames.forEach((frame, index) => {
      const isMatch = index > 0 && matches(frame.name);
      frame.group.classList.toggle('matched', isMatch);
      if (!isMatch || index < end) return;
      outermost.push(index);
      end = frame.end;
    });
    describeMatches();
  }

  function describeMatches() {
    const keys = frames[0].group.dataset.old ? ['old', 'new'] : ['width'];
    const shares = keys.map(addShares).join(' → ');
    const outside = outermost.filter((index) => frames[index].end <= zoomed || index >= frames[zoomed].end).length;
    const where = outside ? `, ${outside === outermost.length ? 'all' : 'some'} outside the zoom` : '';
    matched.textContent = outermost.length ? `Matched: ${shares} of all${where}` : field.value && 'No match';
    lead.toggleAttribute('hidden', !outside);
  }

  /** Zooms to the closest caller of them all. */
  function showMatches() {
    const [first, last] = [outermost[0], outermost[outermost.length - 1]];
    zoom(frames.findLastIndex((frame, index) => index < first && frame.end > last));
    field.focus();
    frames[first].group.scrollIntoView({ block: 'nearest' });
  }

  /** @param {Event} event */
  function findFrame(event) {
    const group = event.target instanceof Element ? event.target.closest('.frame') : null;
    return group ? indexes.get(group) : undefined;
  }

  /** @param {Event} event */
  function describe(event) {
    const index = findFrame(event);
    const title = index === undefined ? HINT : frames[index].group.querySelector('title')?.textContent;
    details.textContent = (title ?? '').replaceAll('\n', ' · ');
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    const isFind = event.key === 'f' && (event.ctrlKey || event.metaKey);
    if (event.key === 'Escape') {
      field.value = '';
      search();
      zoom(0);
    } else if (isFind || (event.key === '/' && event.target !== field)) {
      event.preventDefault();
      field.focus();
      field.select();
    }
  }

  svg.classList.add('live');
  svg.setAttribute('width', '100%');
  svg.append(controls);
  svg.addEventListener('click', (event) => zoom(findFrame(event) ?? zoomed));
  svg.addEventListener('mouseover', describe);
  reset.addEventListener('click', () => zoom(0));
  lead.addEventListener('click', showMatches);
  field.addEventListener('input', search);
  window.addEventListener('keydown', press);
  window.addEventListener('resize', draw);
  draw();
})();
