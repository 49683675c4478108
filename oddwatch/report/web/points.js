// A series as a list of points, each a run of `count` readings. `apart` breaks the line before it.

const COLUMNS = 1200; // of a timeline, beyond which neighbouring points are drawn as one
const GAP_STEPS = 8; // a longer wait between readings breaks the line
const CLOSE_UP_READINGS = 60;

const longestRun = (points) => points.reduce((most, { count }) => Math.max(most, count), 1);

/** From a replay's packed columns. */
function unpackPoints(columns, cadenceMs) {
  const { count, step_ms, length_ms, least, most, low, high, score, key_score } = columns;
  let start = 0;
  const points = count.map((_, i) => ({
    start: (start += step_ms[i]), end: start + length_ms[i], count: count[i], least: least[i],
    most: most[i], low: low[i], high: high[i], score: score[i], keyScore: key_score[i],
  }));
  // A run that spans a silence or a stray timestamp is drawn at one end of it, and not across.
  const middle = points[points.length >> 1].start;
  for (const point of points) {
    if (point.end - point.start <= GAP_STEPS * point.count * cadenceMs) continue;
    point.start = point.end = point.start < middle ? point.end : point.start;
  }
  points.sort((a, b) => a.start - b.start);
  const waits = points.map((point, i) => (i ? point.start - points[i - 1].end : 0));
  const usual = Math.max(waits.toSorted((a, b) => a - b)[waits.length >> 1], cadenceMs);
  points.forEach((point, i) => (point.apart = waits[i] > GAP_STEPS * usual));
  return points;
}

/** From the evidence of a series' incidents, which may overlap. It holds no scores. */
function evidencePoints(evidence) {
  const byTime = new Map();
  for (const { time, value, low, high } of evidence) {
    const wait = (i) => time[i] - time[i - 1] || 0;
    time.forEach((seconds, i) => {
      if (seconds === null || value[i] === null) return;
      const start = Math.round(1000 * seconds), before = byTime.get(start)?.apart ?? true;
      // A long incident is thinned, so a gap is a wait far longer than those beside it.
      const gap = i === 0 || wait(i) > GAP_STEPS * Math.max(wait(i - 1), wait(i + 1));
      byTime.set(start, {
        start, end: start, count: 1, least: value[i], most: value[i], low: low[i], high: high[i],
        score: null, apart: gap && before,
      });
    });
  }
  return [...byTime.values()].sort((a, b) => a.start - b.start);
}

/** In a joint incident, a field's score is that of the fields together, as the incident's is. */
function takeJointScores(points, incidents) {
  const joint = incidents.filter((each) => each.joint).sort((a, b) => a.start - b.start);
  let next = 0;
  for (const point of points) {
    while (joint[next]?.end < point.start) next++;
    if (joint[next]?.start <= point.end && point.score !== null) {
      point.score = Math.max(point.score, Math.min(point.keyScore ?? 0, joint[next].score));
    }
  }
}

/** The points in a span and one beyond each end, merged where they are too close to be seen. */
function pointsInView(points, [from, to]) {
  const first = Math.max(points.findLastIndex((point) => point.start < from), 0);
  const beyond = points.findIndex((point) => point.start > to);
  const seen = points.slice(first, beyond < 0 ? points.length : beyond + 1);
  const inside = seen.slice(1, -1);
  const readings = inside.reduce((sum, { count }) => sum + count, 0);
  if (readings <= 3 * COLUMNS) return seen;
  // From afar, the single readings around an incident would look like a change in the sensor.
  const afar = readings > 100 * CLOSE_UP_READINGS;
  const size = Math.max(afar ? longestRun(inside) : 1, readings / COLUMNS);
  const widest = (to - from) / COLUMNS;
  const either = (choose, a, b) => (a === null || b === null ? (a ?? b) : choose(a, b));
  const merged = [];
  for (const point of seen) {
    const last = merged.at(-1), apart = point.apart && point.start - last?.end > widest;
    if (!last || apart || last.count + point.count > size) {
      merged.push({ ...point, apart });
      continue;
    }
    last.count += point.count;
    for (const name of ["least", "low"]) last[name] = either(Math.min, last[name], point[name]);
    for (const name of ["end", "most", "high", "score"]) {
      last[name] = either(Math.max, last[name], point[name]);
    }
  }
  return merged;
}

function stretches(points) {
  const found = [];
  points.forEach((point, i) => {
    if (i === 0 || point.apart) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

/** The reading at a moment. Of a run, the one furthest from what was expected. */
function valueAt(points, ms) {
  const point = points.findLast((each) => each.start <= ms);
  if (!point) return null;
  const middle = point.low / 2 + point.high / 2;
  return middle - point.least > point.most - middle ? point.least : point.most;
}
