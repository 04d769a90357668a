// Lists the text on the page that cannot be read: outside the window, cut off by its box, or too like its background.
(() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const linear = (value) => (value <= 10.3 ? value / 3294.6 : ((value + 14.025) / 269.025) ** 2.4);
  const luminance = ([red, green, blue]) =>
    0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05;
  const background = (node) => {
    if (!node) return [255, 255, 255];
    const [red, green, blue, alpha = 1] = channels(getComputedStyle(node).backgroundColor);
    return alpha === 1
      ? [red, green, blue]
      : background(node.parentElement).map((under, at) => under * (1 - alpha) + [red, green, blue][at] * alpha);
  };
  const { clientWidth, scrollWidth } = document.documentElement;
  const faults = scrollWidth > clientWidth ? ["the page scrolls sideways"] : [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode());) {
    const [node, range] = [text.parentElement, document.createRange()];
    if (!text.data.trim() || !node.checkVisibility() || node.closest("select")) continue;
    range.selectNode(text);
    const own = range.getBoundingClientRect();
    if (own.left < 0 || own.right > clientWidth + 1) faults.push(`outside the window: ${text.data}`);
    for (let box = node; box !== document.body; box = box.parentElement) {
      const { right, bottom } = box.getBoundingClientRect();
      const isBound = getComputedStyle(box).overflow !== "visible" || box.matches("td, .card");
      if (isBound && !node.closest(".split") && (own.right > right + 1 || own.bottom > bottom + 1))
        faults.push(`cut off: ${text.data}`);
    }
    const [ink, paper] = [channels(getComputedStyle(node).color), background(node)].map(luminance);
    if (Math.max(ink / paper, paper / ink) < 4) faults.push(`faint: ${text.data}`);
  }
  return faults;
})();
