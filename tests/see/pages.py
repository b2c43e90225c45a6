"""Reads a page in the browser."""

# For each column of the timeline, the highest pixel that has a colour, or null.
TOPS = """(canvas, name) => {
  const {width} = canvas, tops = Array(width).fill(null);
  const copy = new OffscreenCanvas(width, 320).getContext("2d", {willReadFrequently: true});
  copy.drawImage(canvas, 0, 0);
  copy.fillStyle = getComputedStyle(canvas).getPropertyValue(name);
  copy.fillRect(0, 0, 1, 1);
  const pixels = new Uint32Array(copy.getImageData(0, 0, width, 320).data.buffer);
  pixels.forEach((pixel, at) => {
    if (at && pixel === pixels[0]) tops[at % width] ??= Math.floor(at / width);
  });
  return tops;
}"""


def exact(page, part):
    return int(page.get_attribute(f"#{part} data", "value"))


def column(page, card, title, rows="tr:not(.part)"):
    """A table's exact figures, or its text."""
    for button in page.locator(f"#{card} .more:visible").all():
        button.click()
    heads = page.locator(f"#{card} th").all_text_contents()
    cells = page.locator(f"#{card} {rows} td:nth-child({heads.index(title) + 1})")
    texts = cells.evaluate_all("cells => cells.map(cell => cell.title)")
    return [int(text.replace(",", "")) if text[:1].isdigit() else text for text in texts]


def point(page, share, y=150):
    box = page.locator("#timeline canvas").bounding_box()
    return box["x"] + 124 + share * (box["width"] - 124), box["y"] + y


def tips(page, share):
    """Every tooltip down one column of the timeline."""
    found, height = [], page.locator("#timeline canvas").bounding_box()["height"]
    for y in range(330, int(height), 9):
        page.mouse.move(*point(page, share, y))
        found.append(page.locator(".tooltip:visible").all_inner_texts())
    return " ".join(text for texts in found for text in texts)


def colours(page, names):
    """Those that the chart is painted in."""
    canvas = page.locator("#timeline canvas")
    return [name for name in names if any(canvas.evaluate(TOPS, f"--{name}"))]


def words(text):
    """The same for the page's text and the terminal's."""
    return "".join(text.replace("`", "").split())
