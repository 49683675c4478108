// Incidents and episodes in words.

const PAGE_ROWS = 50;
const ENDINGS = {
  recovered: "it recovered",
  accepted: "it was accepted as the new normal",
  muted: "a mute ended it",
  reset: "the key was reset",
  expired: "the key expired",
  upgraded: "an upgrade ended it",
};

const badge = (name, text = name) => element("span", { className: `badge ${name}` }, text);

/** A silence is told as a whole. Its event speaks only of the first minutes. */
function reasonOf({ kind, reason, start, end, open }) {
  if (kind !== "silent") return reason;
  const usual = /; it usually.*/.exec(reason)?.[0] ?? "";
  return `no reading for ${duration((end - start) / 1000)}${open ? " so far" : ""}${usual}`;
}

function lasted({ start, end, open, clock }) {
  if (open) return end > start ? `${clock.lasted(end - start)} so far` : "just began";
  return end > start ? clock.lasted(end - start) : "1 reading";
}

function peakOf({ kinds, score, peak_time, peak_value, start, clock, joint, fields }) {
  if (kinds.length === 1 && kinds[0] === "silent") return null; // its length says it all
  const scored = `score ${score.toFixed(1)}${joint ? " for the fields together" : ""}`;
  if (peak_time === undefined) return `peak ${scored}`;
  const value = peak_value === undefined ? "" : ` ${joint ? `${fields[0]} ` : ""}${number(peak_value)}`;
  return `peak${value}${peak_time === start ? "" : ` at ${clock.text(peak_time)}`}, ${scored}`;
}

const headingOf = ({ limit_time, clock }) =>
  limit_time && `when it opened, it was heading for its limit at ${clock.text(limit_time)}`;

function entry(thing, title, facts) {
  const { to, start, open, clock, severity, kinds } = thing;
  return element(
    "li",
    {},
    element("span", { className: "when" }, clock.text(start), quiet(lasted(thing))),
    element("span", { className: "what" }, link(to, title), quiet(joined(facts))),
    element(
      "span",
      { className: "badges" },
      open && badge("open", "still open"),
      ...kinds.map((kind) => badge(kind)),
      severity && badge(severity),
    ),
  );
}

function incidentEntry(incident, { named = true } = {}) {
  const { key, fields, ending } = incident;
  const where = [named && key, named && fields.join(", ")].filter(Boolean).join(" ");
  return entry(incident, (where && `${where}: `) + reasonOf(incident), [
    peakOf(incident),
    headingOf(incident),
    ending !== "recovered" && ENDINGS[ending],
  ]);
}

function episodeEntry(episode) {
  const { title, key_count, incident_count, members } = episode;
  return entry(episode, title, [
    key_count > 1 && counted(key_count, "key"),
    incident_count > 1 && counted(incident_count, "incident"),
    members.length === 1 && reasonOf(members[0]),
    peakOf(episode),
  ]);
}

/** Shows some of `things` at a time. After Back, it shows as many as it did. */
function paged(container, things, make, { size = PAGE_ROWS, name } = {}) {
  let shown = 0;
  const show = (count) => {
    const added = things.slice(shown, count).map((thing) => make(thing));
    container.append(...added);
    shown += added.length;
    more.textContent = `Show more (${whole(things.length - shown)} left)`;
    more.hidden = shown >= things.length;
    return added;
  };
  const more = button("", () => {
    show(shown + size)[0].querySelector("a")?.focus({ preventScroll: true });
    if (name) history.replaceState({ ...history.state, [name]: shown }, "");
  }, { className: "more" });
  show(history.state?.[name] ?? size);
  return element("div", {}, container, more);
}

const entries = (things, make, options) =>
  paged(element("ol", { className: "entries" }), things, make, options);
