// The list of keys, and the page of the one that is chosen.

const LISTED_KEYS = 300;
const LISTED_INCIDENTS = 500; // of one series, the strongest first
const CLOSE_UP_READINGS = 60;

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const chosenKey = () => Number(/^#(\d+)$/.exec(location.hash)?.[1] ?? 0);

async function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function badge(kind, text = kind) {
  return element("span", { className: "kind", style: `background: ${KIND_COLOURS[kind]}` }, text);
}

function table(className, headings, rows) {
  const head = element("tr", {}, ...headings.map((text) => element("th", {}, text)));
  const parts = [element("thead", {}, head), element("tbody", {}, ...rows)];
  return element("div", { className: "scroll" }, element("table", { className }, ...parts));
}

const row = (cells, properties = {}) =>
  element("tr", properties, ...cells.map((cell) => element("td", {}, cell)));
const heading = (...parts) => element("div", { className: "heading" }, ...parts);

function showOverview({ files, readings, series, keys, kinds, settings }) {
  const names = files.length > 2 ? `${files[0]} and ${files.length - 1} more` : files.join(", ");
  const incidents = Object.values(kinds).reduce((a, b) => a + b, 0);
  const changed = Object.entries(settings).map(([name, to]) => `${name} = ${JSON.stringify(to)}`);
  document.title = `oddwatch: ${printable(names)}`;
  byId("files").append(element("span", {}, names));
  byId("settings").append(element("span", {}, changed.join(", ") || "default settings"));
  byId("totals").append(
    `${counted(readings, "reading")} · ${counted(keys.length, "key")} · ${whole(series)} series · `,
    element("b", {}, counted(incidents, "incident")),
    ...Object.entries(kinds).map(([kind, count]) => badge(kind, `${whole(count)} ${kind}`)),
  );
}

function listKeys(keys) {
  const wanted = byId("search").value.toLowerCase(), order = byId("order").value;
  const names = new Intl.Collator("en", { numeric: true });
  const found = keys
    .filter((key) => key.name.toLowerCase().includes(wanted))
    .sort((a, b) => (order === "name" ? names.compare(a.name, b.name) : b[order] - a[order]));
  const links = found.slice(0, LISTED_KEYS).map((key) => {
    const figure = order === "score" ? key.score.toFixed(1) : whole(key.incidents);
    return element(
      "a",
      {
        href: `#${key.number}`,
        title: printable(key.name),
        ariaCurrent: key.number === chosenKey() ? "page" : null,
      },
      element("span", {}, key.name),
      key.incidents ? element("span", { className: "count" }, figure) : quiet("0"),
    );
  });
  const rest = found.length - links.length;
  if (rest) links.push(quiet(`and ${whole(rest)} more: search for them`, "p"));
  byId("keys").replaceChildren(...(links.length ? links : [quiet("No key matches.", "p")]));
}

/** One key's page. Its timelines share a span of time, and only those in view are drawn. */
class KeyPage {
  constructor(key, details) {
    for (const series of details.series) {
      series.points = unpackPoints(series.points, 1000 * series.cadence_seconds);
    }
    const ends = details.series.flatMap(({ points }) => extent(points));
    const first = Math.min(...ends), last = Math.max(...ends);
    const strays = details.series.some(({ points: p }) => p[0].end < first || p.at(-1).end > last);
    this.incidents = details.incidents.map((incident) => {
      const from = Date.parse(incident.start);
      const to = incident.seconds === null ? Math.max(last, from) : from + 1000 * incident.seconds;
      return { ...incident, from, to };
    });
    const end = this.incidents.reduce((latest, { to }) => Math.max(latest, to), last);
    const margin = (end - first) / 200 || 1000;
    this.span = this.wholeSpan = [first - margin, end + margin];
    this.painters = new Map();
    this.inView = new Set();
    this.watcher = new IntersectionObserver((entries) => this.scrolled(entries));

    const left = key.incidents - this.incidents.length;
    const facts = [
      counted(key.incidents, "incident") + (left ? ` (the ${whole(left)} weakest not shown)` : ""),
      `${moment(first).slice(0, 19)} to ${moment(last).slice(0, 19)} UTC` +
        (strays ? " (a few stray times lie far outside)" : ""),
    ];
    const hint = quiet("Drag, or click an incident, to zoom. Double-click to reset.");
    const named = new Set(this.incidents.flatMap((incident) => incident.fields));
    const troubledFirst = (a, b) => named.has(b.field) - named.has(a.field);
    main.replaceChildren(
      heading(element("h2", {}, key.name), quiet(facts.join(" · ")), hint),
      ...details.series.sort(troubledFirst).map((series) => this.seriesSection(series)),
    );
    if (details.together?.regimes.length) main.append(this.togetherSection(details.together));
  }

  close() {
    this.watcher.disconnect();
    for (const box of this.painters.keys()) Plotly.purge(box);
  }

  chart(className, paint) {
    const box = element("div", { className });
    this.painters.set(box, paint);
    this.watcher.observe(box);
    return box;
  }

  scrolled(entries) {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) {
        this.inView.add(target);
        this.painters.get(target)(target);
      } else if (this.inView.delete(target)) {
        Plotly.purge(target);
      }
    }
  }

  zoom(span) {
    this.span = span;
    for (const box of this.inView) if (box.matches(".timeline")) this.painters.get(box)(box);
  }

  async paintTimeline(box, series, incidents) {
    await drawTimeline(box, series, incidents, this.span);
    box.removeAllListeners?.("plotly_relayout");
    box.removeAllListeners?.("plotly_doubleclick");
    box.on?.("plotly_doubleclick", () => this.zoom(this.wholeSpan));
    box.on?.("plotly_relayout", (change) => {
      const edge = (i) => Date.parse(`${box.layout.xaxis.range[i].replace(" ", "T")}Z`);
      if ("xaxis.range[0]" in change || "xaxis.range[1]" in change) this.zoom([edge(0), edge(1)]);
    });
  }

  seriesSection(series) {
    const { field, readings, cadence_seconds, warm_up, density } = series;
    const incidents = this.incidents.filter((i) => !i.fields.length || i.fields.includes(field));
    const facts = [
      counted(readings, "reading"),
      cadence_seconds > 0 && `one every ${duration(cadence_seconds)}`,
      series.daily_cycle && "has a daily cycle",
      series.measure !== "value" && "a counter: its density and regimes are of its rate a second",
      series.state !== "ready" && `warming up, ${warm_up.learned} of ${warm_up.needed} learned`,
    ];
    const scale = density.quantiles.p99 - density.quantiles.p01;
    const centres = series.regimes.map(({ centre }) => centre);
    const models = [
      density.count > 0 && this.panel(
        "Density at the end",
        `Of about ${counted(density.count, "recent reading")}. Dots are modes. ` +
          "Each stripe is a region with its own bandwidth.",
        this.chart("model", (box) => drawDensity(box, density)),
      ),
      this.transitionsPanel(series, ({ centre }) => brief(centre, scale, centres)),
    ];
    return element(
      "section",
      {},
      heading(element("h3", {}, field), quiet(facts.filter(Boolean).join(" · "))),
      this.chart("timeline", (box) => this.paintTimeline(box, series, incidents)),
      incidents.length > 0 && this.incidentTable(incidents, 1000 * cadence_seconds),
      element("div", { className: "models" }, ...models),
    );
  }

  incidentTable(incidents, cadenceMs) {
    const listed = incidents.toSorted((a, b) => b.score - a.score).slice(0, LISTED_INCIDENTS);
    const rows = listed.sort((a, b) => a.from - b.from).map((incident) => {
      const { from, to, kind, seconds, score, reason } = incident;
      const look = ({ currentTarget }) => {
        main.querySelector("tr[aria-current]")?.removeAttribute("aria-current");
        currentTarget.ariaCurrent = "true";
        const around = Math.max(CLOSE_UP_READINGS * cadenceMs, (to - from) / 2) || 1000;
        this.zoom([from - around, to + around]);
      };
      const lasted = seconds === null ? "still open" : seconds ? duration(seconds) : "1 reading";
      return row([moment(from).slice(0, 19), lasted, badge(kind), score.toFixed(1), reason], {
        tabIndex: 0,
        onclick: look,
        onkeydown: (event) => event.key === "Enter" && look(event),
      });
    });
    const why = listed.length < incidents.length
      ? `Why (the strongest ${listed.length} of ${whole(incidents.length)})`
      : "Why";
    return table("incidents", ["Opened", "Lasted", "Kind", "Peak score", why], rows);
  }

  panel(title, caption, content) {
    return element("div", {}, element("h4", {}, title), quiet(caption, "p"), content);
  }

  transitionsPanel(chain, label) {
    if (!chain.regimes.length) return null;
    const caption = chain.regimes.length === 1
      ? "One regime: readings vary around one level, with no lasting states to move between."
      : "Circles give each regime's share of readings; the last one seen is ringed. " +
        "Arrows say where it goes when it leaves.";
    const graph = this.chart("model", (box) => drawTransitions(box, chain, label));
    return this.panel("Regimes and transitions", caption, graph);
  }

  togetherSection(together) {
    const { fields, regimes } = together;
    const rows = fields.map((field) => {
      const centres = regimes.map(({ centre }) => centre[field]);
      const scale = Math.max(...centres) - Math.min(...centres);
      return row([field, ...centres.map((centre) => number(centre, scale))]);
    });
    const centres = table("", ["Field", ...regimes.map(({ id }) => `#${id}`)], rows);
    return element(
      "section",
      {},
      heading(element("h3", {}, "The fields together"), quiet("which values come with which")),
      element(
        "div",
        { className: "models" },
        this.panel("Centres", "Each field's usual value in each regime.", centres),
        this.transitionsPanel(together, ({ id }) => `#${id}`),
      ),
    );
  }
}

async function start() {
  const overview = await unpack("overview");
  const keys = overview.keys.map((key, number) => ({ ...key, number }));
  let page = null;
  async function showKey() {
    const key = keys[chosenKey()] ?? keys[0], id = `key-${key.number}`, hash = location.hash;
    const details = byId(id) && (await unpack(id));
    if (hash !== location.hash) return; // another key was chosen meanwhile
    listKeys(keys);
    page?.close();
    page = details && new KeyPage(key, details);
    main.scrollTop = 0;
    if (page) return;
    const why = `A report draws ${whole(overview.max_series)} series, those with most incidents. ` +
      "To see this key, replay fewer keys or fields.";
    main.replaceChildren(element("h2", {}, key.name), quiet(why, "p"));
  }
  showOverview(overview);
  byId("search").oninput = byId("order").oninput = () => listKeys(keys);
  window.onhashchange = showKey;
  await showKey();
}

start();
