// A canvas in CSS pixels, with the page's colours by name.

export class Painter {
  constructor(canvas, width, height) {
    const ratio = window.devicePixelRatio || 1;
    canvas.width = Math.round(width * ratio);
    canvas.height = Math.round(height * ratio);
    canvas.style.height = `${height}px`;
    this.style = getComputedStyle(canvas);
    this.colours = new Map();
    this.context = canvas.getContext("2d");
    this.context.scale(ratio, ratio);
    this.context.textBaseline = "middle";
  }

  colour(name) {
    if (!this.colours.has(name)) this.colours.set(name, this.style.getPropertyValue(`--${name}`));
    return this.colours.get(name);
  }

  box(colour, x, y, width, height, alpha = 1) {
    Object.assign(this.context, { fillStyle: this.colour(colour), globalAlpha: alpha });
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  font(bold) {
    this.context.font = `${bold ? 600 : 400} 11px ${this.style.fontFamily}`;
  }

  measure(text, bold = false) {
    this.font(bold);
    return this.context.measureText(text).width;
  }

  /** Text that is wider than `room` is cut. */
  text(text, x, y, { colour = "muted", align = "left", bold = false, room = null } = {}) {
    const width = this.measure(text, bold);
    const letters =
      room === null || width <= room ? null : Math.floor((text.length * room) / width) - 2;
    if (letters !== null && letters < 2) return;
    Object.assign(this.context, { fillStyle: this.colour(colour), textAlign: align });
    this.context.fillText(letters === null ? text : `${text.slice(0, letters)}…`, x, y);
  }

  /** One height for each column of pixels from `left` on. `null` leaves a gap. */
  trace(left, heights) {
    const { context } = this;
    context.beginPath();
    let last = null;
    for (const [column, y] of heights.entries()) {
      if (y === last) continue;
      if (last !== null) context.lineTo(left + column, last);
      if (y !== null) context[last === null ? "moveTo" : "lineTo"](left + column, y);
      last = y;
    }
    if (last !== null) context.lineTo(left + heights.length, last);
  }

  area(colour, left, heights, base, alpha = 1) {
    const { context } = this;
    this.trace(left, heights);
    context.lineTo(left + heights.length, base);
    context.lineTo(left, base);
    Object.assign(context, { fillStyle: this.colour(colour), globalAlpha: alpha });
    context.fill();
    context.globalAlpha = 1;
  }

  line(colour, left, heights, dash = []) {
    this.trace(left, heights);
    Object.assign(this.context, { strokeStyle: this.colour(colour), lineWidth: 1.5 });
    this.context.setLineDash(dash);
    this.context.stroke();
  }

  dot(colour, x, y, radius) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fillStyle = this.colour(colour);
    this.context.fill();
  }

  clipped(x, y, width, height, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }
}
