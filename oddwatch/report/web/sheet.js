// The views of a key, an incident and an episode: series on one time axis, and their incidents.

const EPISODE_SERIES = 12; // drawn at first

/** A key's series, ready to draw. Null for a key that the report had no room for. */
async function loadKey(key) {
  if (!byId(`key-${key.number}`)) return null;
  const details = await unpack(`key-${key.number}`);
  for (const field of new Set(details.evidence.map((each) => each.field))) {
    if (!details.series.some((series) => series.field === field)) details.series.push({ field });
  }
  for (const series of details.series) {
    const { field, points, forecast, cadence_seconds, limits } = series;
    Object.assign(series, {
      key: key.name,
      clock: key.clock,
      scored: Boolean(points),
      points: points
        ? unpackPoints(points, 1000 * cadence_seconds)
        : evidencePoints(details.evidence.filter((each) => each.field === field)),
      incidents: key.incidents.filter(({ fields }) => !fields.length || fields.includes(field)),
      limits: Object.entries(limits ?? {}).map(([side, value]) => ({ side, value }))
        .filter(({ value }) => Number.isFinite(value)),
      muted: (series.muted ?? []).map(([start, end]) => ({ start, end })),
      ahead: (forecast?.time ?? []).map((start, i) => ({
        start, end: start, value: forecast.value[i], low: forecast.low[i], high: forecast.high[i],
      })),
    });
    takeJointScores(series.points, series.incidents);
  }
  return details;
}

/** Some incidents with enough before and after them to see what is usual. */
function closeUp(things, allSeries, whole) {
  const [from, to] = covering(things);
  const cadences = allSeries.map(({ cadence_seconds, points }) =>
    1000 * cadence_seconds || points[1]?.start - points[0]?.start || 0);
  const around = Math.max(CLOSE_UP_READINGS * most(cadences), (to - from) / 3) || 1000;
  return padded([Math.max(from - around, Math.min(whole[0], from)), Math.min(to + around, Math.max(whole[1], to))]);
}

function limitOutlook({ limits, forecast, clock, value: last }) {
  if (!limits.length) return null;
  const named = limits.map(({ side, value }) => `${side} limit ${value}`).join(", ");
  if (limits.some(({ side, value }) => (side === "low" ? last < value : last > value))) {
    return `${named}, which the last reading is past`;
  }
  const [earliest, likely, latest] = forecast?.limit_times ?? [];
  if (!earliest) return forecast ? `${named}, not expected within 7 days` : named;
  if (!likely) return `${named}, which may be reached from ${clock.text(earliest)}`;
  return `${named}, likely reached at ${clock.text(likely)} ` +
    `(${clock.text(earliest)} ${latest ? `to ${clock.text(latest)}` : "at the earliest"})`;
}

function seriesFacts(series) {
  const { readings, cadence_seconds, warm_up, state, measure, clock } = series;
  return joined([
    readings && counted(readings, "reading"),
    cadence_seconds > 0 && clock === DATES && `one every ${duration(cadence_seconds)}`,
    series.daily_cycle && "has a daily cycle",
    measure === "rate_per_second" && "a counter: its density and regimes are of its rate a second",
    state === "warming_up" && `warming up, ${warm_up.learned} of ${warm_up.needed} learned`,
    limitOutlook(series),
  ]);
}

/** Timelines that zoom together. `home` is the span that they start with and are reset to. */
class Sheet {
  charts = new Charts();

  constructor(title, home) {
    Object.assign(this, { title, home, span: spanAsked(home) });
  }

  zoom = (span) => {
    this.span = span ?? this.home;
    noteSpan(span);
    this.charts.repaint(".timeline");
  };

  toolbar(allSeries) {
    if (!allSeries.length) return null;
    const swatch = (name, text) => element("span", { className: `swatch ${name}` }, text);
    const ahead = allSeries.flatMap((series) => series.ahead);
    const lookAhead = () => {
      const [from, to] = covering(ahead);
      this.zoom(padded([from - 2 * (to - from), to]));
    };
    const legend = element(
      "span",
      { className: "legend quiet" },
      swatch("readings", "readings"),
      swatch("expected", "expected"),
      ahead.length > 0 && swatch("ahead", "forecast"),
      swatch("opened", "incident"),
      swatch("highest", "peak"),
      allSeries.some(({ scored }) => scored) && swatch("scored", "score, below"),
    );
    const buttons = zoomButtons(() => this.span, this.zoom);
    if (ahead.length) buttons.push(button("Forecast", lookAhead));
    const controls = element("span", { className: "controls" }, ...buttons);
    return element("div", { className: "heading toolbar" }, legend, controls);
  }

  timeline(series) {
    if (series.points.length || series.ahead.length) {
      return timeline(series, this.charts, () => this.span, this.zoom);
    }
    return quiet("Readings are kept only around incidents, and this field has none.", "p");
  }
}

function noRoom(report) {
  const why = `A report draws ${whole(report.max_series)} series, those of the worst keys. ` +
    "To see this one, make a report of fewer keys or fields.";
  return element("section", {}, quiet(why, "p"));
}

function muteNotes(details) {
  const notes = (details?.mutes ?? []).map(({ key, field, until, why }) =>
    `${key}${field === "*" ? "" : `, field ${field},`} until ${DATES.text(Date.parse(until))} UTC` +
    (why && `: ${why}`));
  if (details?.series.some(({ muted }) => muted.length)) {
    notes.push("by the settings, where a chart is shaded yellow");
  }
  return notes.map((text) => element("p", { className: "note" }, badge("muted"), text));
}

function keySpan(key, allSeries) {
  const ends = key.span ?? covering(allSeries.flatMap(({ points, ahead }) => [...points, ...ahead.slice(0, 1)]));
  const incidentEnds = key.incidents.filter(({ open }) => open).map(({ end }) => end);
  const all = [...ends, ...incidentEnds].filter(Number.isFinite);
  return all.length ? [least(all), most(all)] : covering(key.incidents);
}

async function keyView(report, key) {
  const details = await loadKey(key), allSeries = details?.series ?? [];
  const [first, last] = keySpan(key, allSeries);
  const ahead = allSeries.flatMap((series) => series.ahead.slice(-1)).map(({ end }) => end);
  const sheet = new Sheet(key.name, padded([first, Math.max(last, ...ahead)]));
  const strays = key.span && allSeries.some(({ points: p }) => p[0]?.end < first || p.at(-1)?.end > last);
  const left = key.count - key.incidents.length;
  const facts = joined([
    counted(key.count, "incident") + (left ? ` (the ${whole(left)} weakest not shown)` : ""),
    first <= last && key.clock.range(first, last) + (strays ? " (a few stray times lie far outside)" : ""),
  ]);
  const worst = ({ field }) => key.incidents.find(({ fields }) => fields.includes(field))?.weight ?? 0;
  const listed = (incidents, named) => incidents.length > 0 &&
    entries(incidents, (each) => incidentEntry(each, { named }), { size: 5 });
  const sections = allSeries.toSorted((a, b) => worst(b) - worst(a)).map((series) => element(
    "section",
    {},
    heading(element("h3", {}, series.field), quiet(seriesFacts(series))),
    sheet.timeline(series),
    listed(series.incidents, false),
    seriesModels(series, sheet.charts),
  ));
  const drawn = new Set(allSeries.flatMap(({ incidents }) => incidents));
  const others = key.incidents.filter((incident) => !drawn.has(incident));
  sheet.parts = [
    heading(element("h2", {}, key.name), quiet(facts)),
    ...muteNotes(details),
    sheet.toolbar(allSeries.filter(({ points, ahead }) => points.length || ahead.length)),
    others.length > 0 && element("section", {}, listed(others, true)),
    ...(details ? sections : [noRoom(report)]),
    details && !details.key && quiet(
      "This report does not hold the key's model. If the key is still known, " +
      "`oddwatch report --match` with its name will draw it.", "p"),
    details?.together?.regimes.length > 0 && togetherSection(details.together, sheet.charts),
  ];
  return sheet;
}

/** The fields that some incidents name, the worst first. Keys are unpacked as they are shown. */
async function closeView(report, title, things, incidents, top, bottom) {
  const names = [...new Set(incidents.map(({ key }) => key))];
  const wanted = Math.max(EPISODE_SERIES, history.state?.keys ?? 0);
  const keys = names.slice(0, wanted).map((name) => report.keyByName.get(name));
  const loaded = await Promise.all(keys.map(loadKey));
  const everySeries = loaded.flatMap((details) => details?.series ?? []);
  const allSeries = [...new Set(incidents.flatMap((incident) => {
    const own = everySeries.filter((series) => series.incidents.includes(incident));
    return own.sort((a, b) => incident.fields.indexOf(a.field) - incident.fields.indexOf(b.field));
  }))].filter(({ points }) => points.length);
  const ends = keys.flatMap((key) => keySpan(key, allSeries));
  const sheet = new Sheet(title, closeUp(things, allSeries, [least(ends), most(ends)]));
  const chart = (series) => element(
    "div",
    { className: allSeries.length > 1 ? "stacked" : "" },
    heading(element("h3", {}, link({ key: series.key }, series.key), ` ${series.field}`), quiet(limitOutlook(series))),
    sheet.timeline(series),
  );
  const moreKeys = () => {
    history.replaceState({ ...history.state, keys: 2 * wanted, scroll: scrollY }, "");
    show(report);
  };
  const size = Math.max(wanted, EPISODE_SERIES);
  sheet.parts = [
    heading(element("h2", {}, title)),
    ...top,
    ...new Map(loaded.flatMap(muteNotes).map((note) => [note.textContent, note])).values(),
    sheet.toolbar(allSeries),
    allSeries.length > 0 && element(
      "section",
      {},
      paged(element("div", {}), allSeries, chart, { size }),
      names.length > wanted && button(`Draw more keys (${whole(names.length - wanted)} left)`, moreKeys, { className: "more" }),
    ),
    loaded.includes(null) && noRoom(report),
    ...bottom,
  ];
  return sheet;
}

function summaryLine(thing, facts) {
  const { severity, kinds, open, clock, start, end } = thing;
  const when = end > start ? clock.range(start, end) : clock.text(start) + (clock === DATES ? " UTC" : "");
  return element(
    "p",
    { className: "note" },
    severity && badge(severity),
    ...kinds.map((kind) => badge(kind)),
    open && badge("open", "still open"),
    joined([when, lasted(thing), ...facts]),
  );
}

function incidentView(report, incident) {
  const { key, fields, episode, ending, readings } = incident;
  const facts = [
    readings > 1 && counted(readings, "reading"),
    peakOf(incident),
    headingOf(incident),
    ENDINGS[ending],
  ];
  const related = element(
    "p",
    { className: "note quiet" },
    `Incident ${incident.id}`,
    episode && element("span", {}, "in the episode ", link(episode.to, episode.title)),
    element("span", {}, "· ", link({ key }, `all of ${key}`)),
  );
  const title = `${[key, fields.join(", ")].filter(Boolean).join(" ")}: ${reasonOf(incident)}`;
  return closeView(report, title, [incident], [incident], [summaryLine(incident, facts), related], []);
}

function episodeView(report, episode) {
  const { members, key_count, incident_count, id, title } = episode;
  const facts = [counted(key_count, "key"), peakOf(episode), `episode ${id}`];
  const some = members.length < incident_count ? `${whole(members.length)} of ` : "";
  const listed = element(
    "section",
    {},
    element("h3", {}, some + counted(incident_count, "incident")),
    entries(members.toSorted(ORDERS.oldest[1]), incidentEntry, { name: "listed" }),
  );
  return closeView(report, title, [episode], members, [summaryLine(episode, facts)], [listed]);
}
