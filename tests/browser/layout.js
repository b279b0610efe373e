// The faults of the layout inside one element: text or controls that are clipped, squeezed, overlapped or unreachable.
(selector) => {
  const CONTROLS = "a[href], button, input, select, textarea, summary";
  // Hidden from the eye on purpose, or a picture.
  const IGNORED = ".visually-hidden, .skip, .brand span, svg, option, textarea";
  // Only an agent's own tables may need scrolling sideways.
  const SCROLLS_SIDEWAYS = ".prose table";
  // Text that is under it can be scrolled out.
  const STICKY = ".dock, .sidebar";
  const SLACK = 1.5;
  const root = document.querySelector(selector);
  const faults = new Set();
  const name = (element) => `<${element.localName} ${element.id || element.className}> ${element.textContent.trim().replace(/\s+/g, " ").slice(0, 40)}`;
  const report = (fault, ...elements) => faults.add(`${fault}: ${elements.map(name).join(" and ")}`);
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true }) && !element.closest(IGNORED);
  const common = (a, b) => ({ left: Math.max(a.left, b.left), right: Math.min(a.right, b.right), top: Math.max(a.top, b.top), bottom: Math.min(a.bottom, b.bottom) });
  const hasArea = ({ left, right, top, bottom }, least) => right - left > least && bottom - top > least;

  const styles = new Map();
  function clippingStyle(element) {
    if (!styles.has(element)) {
      const style = getComputedStyle(element);
      styles.set(element, style.overflowX !== "visible" && style.display !== "inline" && style);
    }
    return styles.get(element);
  }

  // Follows a rectangle out through all that clips it. `own` is what is left within its scroller, `seen` what shows now.
  function clip(element, rect, start = element) {
    let [own, seen, scroller] = [rect, rect, null];
    for (let outer = start; outer; outer = outer.matches("dialog, [popover]") ? null : outer.parentElement) {
      const style = clippingStyle(outer);
      if (!style) continue;
      const box = outer.getBoundingClientRect();
      const sideways = seen.left < box.left - SLACK || seen.right > box.right + SLACK;
      if (sideways && style.textOverflow === "ellipsis") box.width < 40 && report("squeezed", outer);
      else if (sideways && !outer.matches(SCROLLS_SIDEWAYS)) report("clipped", element);
      if (style.overflowY !== "hidden") {
        if (box.height < 20) report("squeezed", outer);
        scroller ??= outer;
      } else if (!scroller && (own.top < box.top - 2 * SLACK || own.bottom > box.bottom + 2 * SLACK)) {
        report("clipped", element);
      }
      seen = common(seen, box);
      if (!scroller) own = seen;
    }
    if (seen.left < -SLACK || seen.right > document.documentElement.clientWidth + SLACK) report("off the screen", element);
    return { element, own, seen, scroller, bar: element.closest(STICKY) };
  }

  const pieces = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (const range = new Range(); walker.nextNode(); ) {
    const { data, parentElement } = walker.currentNode;
    if (!data.trim() || !isShown(parentElement) || parentElement.matches("details:not([open])")) continue;
    // Spaces at the end of a line may hang out of their box.
    for (const word of data.length > 80 ? [...data.matchAll(/\S+/g)].slice(0, 40) : data.matchAll(/\S(.*\S)?/gs)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      for (const rect of range.getClientRects()) if (hasArea(rect, 0)) pieces.push(clip(parentElement, rect));
    }
  }
  pieces.forEach((a, index) => {
    for (const b of pieces.slice(index + 1)) {
      const shared = a.scroller === b.scroller ? common(a.own, b.own) : common(a.seen, b.seen);
      if (a.element !== b.element && a.bar === b.bar && hasArea(shared, 2 * SLACK)) report("overlapping", a.element, b.element);
    }
  });

  for (const text of root.querySelectorAll(".transcript :is(.prose, .verbatim, pre.output)")) {
    if (isShown(text) && text.offsetWidth < 200) report(`only ${text.offsetWidth} px wide`, text);
  }

  const transcript = root.querySelector(".transcript");
  if (transcript?.offsetHeight < 200) report(`only ${transcript.offsetHeight} px high`, transcript);

  const controls = [...root.querySelectorAll(CONTROLS)].filter(isShown);
  for (const control of controls) clip(control, control.getBoundingClientRect(), control.parentElement);
  const scrolled = [document.documentElement, ...root.querySelectorAll("*")].map((one) => [one, one.scrollTop]);
  for (const control of controls) {
    const isHit = ({ left, right, top, bottom }) => control.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
    const rects = () => [...control.getClientRects()].map((rect) => clip(control, rect, control.parentElement).seen);
    const takesClicks = () => rects().some((rect) => hasArea(rect, 6) && isHit(rect));
    if (!takesClicks()) control.scrollIntoView({ block: "center" });
    if (!takesClicks()) report("unreachable", control);
  }
  for (const [one, top] of scrolled) if (one.scrollTop !== top) one.scrollTop = top;
  return [...faults];
}
