"use strict";
// Numbers, times and users' text, as people read them.

const whole = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const moment = (ms) => new Date(ms).toISOString().replace("T", " ").replace(/(\.000)?Z/, "");

/** With enough digits to show a difference of `scale`. */
function number(value, scale = 0) {
  const order = (size) => Math.floor(Math.log10(Math.abs(size)));
  const digits = scale > 0 && value ? order(value) - order(scale / 30) + 1 : 6;
  return digits < 1 ? "0" : String(Number(value.toPrecision(Math.min(digits, 15))));
}

/** As `number`, for a chart's label: 110M for 110000000, and unlike each of the `others`. */
function brief(value, scale, others) {
  const gaps = others.filter((other) => other !== value).map((other) => Math.abs(other - value));
  const text = number(value, Math.min(scale, 20 * Math.min(...gaps)));
  const style = { notation: "compact", maximumSignificantDigits: 15 };
  if (!/^-?\d{3,12}000$/.test(text)) return text;
  return Number(text).toLocaleString("en", style).replace("K", "k").replace("B", "G");
}

function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share < 1 && share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
}

function duration(seconds) {
  const units = [["days", 86400], ["h", 3600], ["min", 60]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Number((seconds / length).toPrecision(3))} ${unit}`;
}

/** How a key's times are written and drawn. Both sorts count in milliseconds. */
const DATES = {
  text: (ms) => moment(ms).slice(0, 19),
  range: (from, to) => `${DATES.text(from)} to ${DATES.text(to)} UTC`,
  lasted: (ms) => duration(ms / 1000),
  toAxis: moment,
  fromAxis: (text) => Date.parse(`${text.replace(" ", "T")}Z`),
  axis: { type: "date", hoverformat: "%Y-%m-%d %H:%M:%S" },
};
/** A file with no times is replayed at a row a second. */
const ROWS = {
  text: (ms) => `row ${whole(Math.max(Math.round(ROWS.toAxis(ms)), 1))}`,
  range: (from, to) => `${ROWS.text(from)} to ${ROWS.text(to)}`,
  lasted: (ms) => counted(Math.round(ms / 1000) + 1, "row"),
  toAxis: (ms) => ms / 1000 + 1,
  fromAxis: (row) => 1000 * (row - 1),
  axis: { type: "linear", tickprefix: "row ", tickformat: ",d", hoverformat: ",d" },
};

/** For searching: without case or accents. */
const plain = (text) => text.normalize("NFKD").replace(/[\p{M}\p{Cf}]/gu, "").toLowerCase();

/** Shows the characters that would be invisible, or would reorder the text around them. */
function printable(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`);
}

/** The only way in which content enters the page. Strings become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) {
    if (child) made.append(typeof child === "string" ? printable(child) : child);
  }
  return made;
}

const quiet = (text, tag = "span") => element(tag, { className: "quiet" }, text);
const heading = (...parts) => element("div", { className: "heading" }, ...parts);
const button = (text, onclick, more = {}) => element("button", { onclick, ...more }, text);
const joined = (facts) => facts.filter(Boolean).join(" · ");

/** An address names what it shows, so it opens the same thing in a report that is made anew. */
function address(parts) {
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}
const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const link = (to, text, more = {}) => element("a", { href: address(to), ...more }, text);

/** Notes a zoom or a filter in the address, without a step for Back to undo. */
function amend(parts) {
  history.replaceState(history.state, "", address({ ...place(), ...parts }));
}

/** The span of time in the address, with `whole` for an end that is missing or is no time. */
function spanAsked(whole) {
  const { from, to } = place();
  const span = [from, to].map((text, i) => (isNaN(Date.parse(text)) ? whole[i] : Date.parse(text)));
  return span[0] < span[1] ? span : whole;
}

function noteSpan(span) {
  const [from, to] = span?.map((ms) => new Date(ms).toISOString()) ?? [];
  amend({ from, to });
}
