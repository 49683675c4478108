// What all charts share. Plotly reads markup in its labels, so it is given no key, field or reason.

const DARK = matchMedia("(prefers-color-scheme: dark)");
const TOUCH = matchMedia("(pointer: coarse)"); // there, a drag scrolls the page
const FURTHEST_MS = 253_402_300_799_000; // the end of the year 9999

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// An axis from the lowest double to the highest would overflow.
const drawable = (value) => value && Math.min(Math.max(value, -1e100), 1e100);
const share = (value, [from, to]) => (value - from) / (to - from);
const percentOf = (value, range) => `${100 * Math.min(Math.max(share(value, range), 0), 1)}%`;
const overlaps = ({ start, end }, [from, to]) => start <= to && end >= from;
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const covering = (things) => [least(things.map((t) => t.start)), most(things.map((t) => t.end))];

function padded([from, to], part = 1 / 100) {
  const margin = (to - from) * part || 1000;
  return [from - margin, to + margin];
}

function plot(box, traces, layout) {
  const common = {
    font: { family: "system-ui, sans-serif", size: 12, color: colour("quiet") },
    paper_bgcolor: "rgba(0, 0, 0, 0)",
    plot_bgcolor: "rgba(0, 0, 0, 0)",
    showlegend: false,
    dragmode: TOUCH.matches ? false : "zoom",
    hoverlabel: {
      bgcolor: colour("paper"), bordercolor: colour("edge"), font: { color: colour("text") },
    },
  };
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  return Plotly.react(box, traces, { ...common, ...layout }, config);
}

function timeAxis(clock, span) {
  const range = span.map(clock.toAxis);
  return { ...clock.axis, range, gridcolor: colour("grid"), zeroline: false, tickangle: 0 };
}

/** Has a drag along the time axis call `zoom` with its span, and a double click with none. */
function listenForZoom(box, clock, zoom) {
  box.removeAllListeners?.("plotly_relayout");
  box.removeAllListeners?.("plotly_doubleclick");
  box.on?.("plotly_doubleclick", () => zoom(null));
  box.on?.("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) {
      zoom(box.layout.xaxis.range.map(clock.fromAxis));
    }
  });
}

/** The same for a keyboard or a finger. */
function zoomButtons(current, zoom) {
  const step = (label, text, shift, scale) => button(text, () => {
    const [from, to] = current(), middle = (from + to) / 2 + shift * (to - from);
    const half = Math.max((scale * (to - from)) / 2, 1);
    if (middle + half < FURTHEST_MS && middle - half > -FURTHEST_MS / 5) {
      zoom([middle - half, middle + half]);
    }
  }, { ariaLabel: label, title: label });
  return [
    step("Earlier", "←", -0.5, 1), step("Later", "→", 0.5, 1),
    step("Zoom in", "+", 0, 0.5), step("Zoom out", "−", 0, 2),
    button("Reset zoom", () => zoom(null)),
  ];
}

/** The charts of one view. Only those on the screen are drawn. */
class Charts {
  painters = new Map();
  inView = new Set();
  watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) {
        this.inView.add(target);
        this.painters.get(target)(target);
      } else if (this.inView.delete(target)) {
        Plotly.purge(target);
      }
    }
  });

  add(className, paint) {
    const box = element("div", { className });
    this.painters.set(box, paint);
    this.watcher.observe(box);
    return box;
  }

  repaint(selector = "*") {
    for (const box of this.inView) if (box.matches(selector)) this.painters.get(box)(box);
  }

  close() {
    this.watcher.disconnect();
    for (const box of this.painters.keys()) Plotly.purge(box);
  }
}
