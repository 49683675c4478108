// The frame: the totals, the list of keys, and the view that the address names.

const LISTED_KEYS = 300;

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

async function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** Ties keys, incidents and episodes to one another, and puts each list's worst first. */
function connect(report) {
  const index = (things, name) => new Map(things.toReversed().map((thing) => [thing[name], thing]));
  report.keys.forEach((key, number) => Object.assign(key, {
    number, incidents: [], clock: key.numbered ? ROWS : DATES, plainName: plain(key.name),
  }));
  report.keyByName = index(report.keys, "name");
  report.incidentById = index(report.incidents, "id");
  report.episodeById = index(report.episodes, "id");
  report.incidentCount = Object.values(report.kinds).reduce((a, b) => a + b, 0);
  for (const incident of report.incidents) {
    const { id, key, kind } = incident, { clock } = report.keyByName.get(key);
    Object.assign(incident, { to: { incident: id }, keys: [key], kinds: [kind], clock });
  }
  for (const episode of report.episodes) {
    const members = episode.incidents.flatMap((id) => report.incidentById.get(id) ?? []);
    for (const member of members) Object.assign(member, { episode, severity: episode.severity });
    Object.assign(episode, {
      to: { episode: episode.id },
      members: members.sort(worstFirst),
      kinds: [...new Set(members.map(({ kind }) => kind))],
      clock: members[0]?.clock ?? DATES,
    });
  }
  for (const incident of report.incidents.sort(worstFirst)) {
    report.keyByName.get(incident.key).incidents.push(incident);
  }
  const worst = ({ incidents }) => Math.max(most(incidents.map((i) => badness(i.episode ?? i))), 0);
  for (const key of report.keys) key.badness = worst(key);
  report.keys.sort((a, b) => b.badness - a.badness);
  return report;
}

function showTotals({ sources, readings, series, keys, kinds, settings, span, incidentCount }) {
  const names = sources.length > 2 ? `${sources[0]} and ${sources.length - 1} more` : sources.join(", ");
  const changed = Object.entries(settings).map(([name, to]) => `${name} = ${JSON.stringify(to)}`);
  byId("sources").append(element("span", {}, names));
  byId("totals").append(
    joined([
      span && DATES.range(...span),
      readings && counted(readings, "reading"),
      counted(keys.length, "key"),
      series && `${whole(series)} series`,
      counted(incidentCount, "incident"),
    ]),
    ...Object.entries(kinds).map(([kind, count]) => badge(kind, `${whole(count)} ${kind}`)),
  );
  byId("settings").hidden = !changed.length;
  byId("settings").append(...changed.map((text) => element("p", {}, text)));
}

function listKeys(keys) {
  const words = plain(byId("search").value).split(/\s+/), order = byId("order").value;
  const found = keys.filter((key) => words.every((word) => key.plainName.includes(word)));
  const names = new Intl.Collator("en", { numeric: true });
  if (order === "name") found.sort((a, b) => names.compare(a.name, b.name));
  if (order === "count") found.sort((a, b) => b.count - a.count);
  const links = found.slice(0, LISTED_KEYS).map(({ name, count, incidents, muted }, i) => element(
    "a",
    {
      href: address({ key: name }),
      title: printable(name),
      ariaCurrent: name === place().key ? "page" : null,
      tabIndex: i ? -1 : 0, // the arrow keys reach the others
    },
    element("span", { className: "name" }, name),
    muted && badge("muted"),
    incidents.some(({ open }) => open) && badge("open"),
    element("span", { className: count ? "count" : "quiet" }, whole(count)),
  ));
  const rest = found.length - links.length;
  if (rest) links.push(quiet(`and ${whole(rest)} more: search for them`, "p"));
  byId("keys").replaceChildren(...(links.length ? links : [quiet("No key matches.", "p")]));
}

function viewOf(report, { key, incident, episode }) {
  const missing = (what, name) => ({
    title: `No such ${what}`,
    charts: new Charts(),
    parts: [
      element("h2", {}, `This report has no ${what} ${name}`),
      element("p", {}, "It may lie outside the keys or the time that the report covers. ", link({}, "Overview")),
    ],
  });
  const open = (what, name, found, view) => (found ? view(report, found) : missing(what, name));
  if (key) return open("key", key, report.keyByName.get(key), keyView);
  if (incident) return open("incident", incident, report.incidentById.get(incident), incidentView);
  if (!episode) return new Overview(report);
  let id = episode;
  while (Object.hasOwn(report.merged_into, id)) id = report.merged_into[id];
  return open("episode", episode, report.episodeById.get(id), episodeView);
}

let view = null, visits = 0;

async function show(report) {
  const visit = ++visits, next = await viewOf(report, place());
  if (visit !== visits) return next.charts.close(); // another address was opened meanwhile
  const fromList = byId("keys").contains(document.activeElement);
  view?.charts.close();
  view = next;
  document.title = printable(`${view.title} · oddwatch: ${byId("sources").textContent}`);
  main.replaceChildren(...view.parts.filter(Boolean));
  for (const each of byId("keys").querySelectorAll("a")) {
    each.ariaCurrent = each.hash === address({ key: place().key }) ? "page" : null;
  }
  byId("home").ariaCurrent = view instanceof Overview ? "page" : null;
  if (!fromList) main.focus({ preventScroll: true });
  scrollTo(0, history.state?.scroll ?? 0);
}

function listenToKeys() {
  const search = byId("search"), list = byId("keys");
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    let next;
    if (key === "/" && !target.matches("input")) next = search;
    else if (target === search && key === "ArrowDown") next = list.querySelector("a");
    else if (target === search && key === "Enter") list.querySelector("a")?.click();
    else if (list.contains(target) && key === "ArrowDown") next = target.nextSibling;
    else if (list.contains(target) && key === "ArrowUp") next = target.previousSibling ?? search;
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

async function start() {
  const report = connect(await unpack("overview"));
  showTotals(report);
  listKeys(report.keys);
  listenToKeys();
  byId("search").oninput = byId("order").oninput = () => listKeys(report.keys);
  DARK.onchange = () => view?.charts.repaint();
  // A view is built after the browser would have scrolled it, so Back restores the place here.
  history.scrollRestoration = "manual";
  document.addEventListener("click", ({ target }) => {
    if (target.closest("a")) history.replaceState({ ...history.state, scroll: scrollY }, "");
  });
  window.onhashchange = () => show(report);
  await show(report);
}

start();
