// The whole fleet: what went wrong, the worst first, on a timeline of keys and in a list.

const LANES = 12; // keys on the timeline; the others share one more
const LANE_PIXELS = 24;
const BARS = 400; // in a lane, the worst first
const SEVERITIES = ["info", "warning", "critical"];

const gravity = ({ severity }) => SEVERITIES.indexOf(severity);
// Severity is only a factor, or a sensor that has been stuck for days would sink below every spike.
const badness = (thing) => thing.weight * Math.max(gravity(thing) + 1, 1) * (thing.open ? 2 : 1);
const worstFirst = (a, b) => badness(b) - badness(a);
const ORDERS = {
  "": ["Worst first", worstFirst],
  score: ["Highest score first", (a, b) => b.score - a.score],
  length: ["Longest first", (a, b) => b.end - b.start - (a.end - a.start)],
  newest: ["Newest first", (a, b) => b.start - a.start],
  oldest: ["Oldest first", (a, b) => a.start - b.start],
};

class Overview {
  title = "Overview";
  charts = new Charts();
  results = element("div", {});

  constructor(report) {
    this.report = report;
    // Row numbers and dates cannot share an axis, so beside dates they are only listed.
    const dated = report.keys.filter((key) => key.clock === DATES);
    this.clock = dated.length || !report.keys.length ? DATES : ROWS;
    const spans = (dated.length ? dated : report.keys).flatMap((key) => key.span ?? []);
    const ends = report.span ?? spans;
    this.wholeSpan = padded([least(ends), most(ends)]);
    this.timeInputs = this.clock === DATES ? ["from", "to"].map((end) => this.timeInput(end)) : [];
    this.parts = [heading(element("h2", {}, "Overview")), this.filters(), this.results];
    this.update();
  }

  choice(name, label, options) {
    const made = options.map(([value, text]) => element("option", { value }, text));
    const select = element("select", { name, ariaLabel: label }, ...made);
    select.selectedIndex = Math.max(options.findIndex(([value]) => value === place()[name]), 0);
    select.oninput = () => this.change({ [name]: select.value });
    return select;
  }

  timeInput(name) {
    const input = element("input", { type: "datetime-local", name });
    input.onchange = () => this.change({ [name]: input.value && `${input.value}Z` });
    return input;
  }

  filters() {
    const { kinds, episodes } = this.report;
    const open = element("input", { type: "checkbox", name: "open", checked: !!place().open });
    const times = this.timeInputs.map((input, i) => element("label", {}, i ? "to" : "UTC from", input));
    open.oninput = () => this.change({ open: open.checked && "yes" });
    return element(
      "div",
      { className: "controls" },
      episodes.length > 0 &&
        this.choice("show", "What to list", [["", "Episodes"], ["incidents", "Incidents"]]),
      episodes.length > 0 && this.choice("severity", "Severity", [
        ["", "Any severity"], ["warning", "Warning or critical"], ["critical", "Critical"],
      ]),
      this.choice("kind", "Kind", [["", "Any kind"], ...Object.keys(kinds).map((k) => [k, k])]),
      this.choice("order", "Order", Object.entries(ORDERS).map(([name, [text]]) => [name, text])),
      element("label", {}, open, "Still open"),
      element("span", { className: "controls" }, ...times),
    );
  }

  change(parts) {
    amend(parts);
    this.update();
  }

  zoom(span) {
    noteSpan(span);
    this.update();
  }

  update() {
    const { show, severity, kind, open, order, from, to } = place(), { report } = this;
    const span = spanAsked(this.wholeSpan);
    for (const input of this.timeInputs) {
      const ms = Date.parse(place()[input.name]);
      if (input !== document.activeElement) input.value = isNaN(ms) ? "" : moment(ms).slice(0, 16);
    }
    const ofEpisodes = show !== "incidents" && report.episodes.length > 0;
    const asked = [Date.parse(from) || -Infinity, Date.parse(to) || Infinity];
    const found = (ofEpisodes ? report.episodes : report.incidents).filter((thing) =>
      gravity(thing) >= SEVERITIES.indexOf(severity) && (!kind || thing.kinds.includes(kind)) &&
      (!open || thing.open) && overlaps(thing, asked));
    const all = ofEpisodes ? report.episode_count : report.incidentCount;
    const count = counted(all, ofEpisodes ? "episode" : "incident");
    const sorted = found.toSorted((Object.hasOwn(ORDERS, order) ? ORDERS[order] : ORDERS[""])[1]);
    this.charts.close();
    this.charts = new Charts();
    this.tally ??= element("h3", { role: "status" });
    this.tally.textContent = found.length === all ? count : `${whole(found.length)} of ${count}`;
    if (!this.body) {
      const buttons = zoomButtons(() => spanAsked(this.wholeSpan), (asked) => this.zoom(asked));
      const controls = element("span", { className: "controls" }, ...buttons);
      this.body = element("div", {});
      this.results.append(element("section", {}, heading(this.tally, controls), this.body));
    }
    const strays = ofEpisodes ? report.incidents.filter(({ episode }) => !episode).length : 0;
    const nothing = all ? "Nothing matches these filters." : "Nothing went wrong.";
    this.body.replaceChildren(
      found.length ? this.lanes(found.filter(({ clock }) => clock === this.clock), span) : "",
      found.length
        ? entries(sorted, ofEpisodes ? episodeEntry : incidentEntry, { name: "listed" })
        : element("p", {}, `${nothing} `, link(all ? {} : { key: report.keys[0]?.name },
          all ? "Clear them." : report.keys.length ? "See the keys." : "")),
      strays
        ? element("p", { className: "note quiet" }, "In no episode that is listed here:",
          link({ show: "incidents" }, counted(strays, "incident")))
        : "",
    );
  }

  /** A lane for each of the worst keys. An episode is drawn where each of its keys was hit. */
  lanes(things, span) {
    const byKey = new Map();
    for (const thing of things.toSorted(worstFirst)) {
      const parts = thing.members?.length ? thing.members : thing.keys.map((key) => ({ ...thing, key }));
      for (const part of parts.filter((each) => overlaps(each, span))) {
        if (!byKey.has(part.key)) byKey.set(part.key, []);
        byKey.get(part.key).push({ thing, part });
      }
    }
    const lanes = [...byKey].map(([key, bars]) => [link({ key }, key, { title: printable(key) }), bars]);
    if (lanes.length > LANES + 1) {
      const rest = lanes.splice(LANES);
      lanes.push([quiet(`${whole(rest.length)} more keys`), rest.flatMap(([, bars]) => bars)]);
    }
    const bar = ({ thing, part }) => {
      const label = printable(thing.title ?? `${thing.key}: ${reasonOf(thing)}`);
      const left = percentOf(part.start, span);
      return link(thing.to, "", {
        className: `bar ${thing.members ? thing.severity : thing.kind}`,
        style: `left: ${left}; width: calc(${percentOf(part.end, span)} - ${left})`,
        title: label, ariaLabel: label, tabIndex: -1, // the list below has the same links
      });
    };
    const tracks = lanes.map(([, bars]) => {
      // Of those that would cover one another, the worst is enough.
      const cell = (ms) => Math.round(BARS * share(ms, span));
      const distinct = new Map(bars.toReversed().map((b) => [`${cell(b.part.start)} ${cell(b.part.end)}`, b]));
      return element("div", {}, ...[...distinct.values()].slice(-BARS).map(bar));
    });
    const axis = this.charts.add("axis", async (box) => {
      await plot(box, [], {
        margin: { l: 0, r: 0, t: 0, b: MARGIN.b, autoexpand: false },
        xaxis: timeAxis(this.clock, span),
        yaxis: { visible: false, fixedrange: true },
      });
      listenForZoom(box, this.clock, (asked) => setTimeout(() => this.zoom(asked)));
    });
    axis.style.height = `${LANE_PIXELS * lanes.length + MARGIN.b}px`;
    return element(
      "div",
      { className: "lanes", style: `--lane: ${LANE_PIXELS}px` },
      element("div", { className: "names" }, ...lanes.map(([name]) => name)),
      element("div", { className: "frame" }, axis, element("div", { className: "marks" }, ...tracks)),
    );
  }
}
