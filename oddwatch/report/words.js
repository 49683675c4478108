"use strict";
// Numbers, times and users' text, as people read them.

const whole = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const moment = (ms) => new Date(ms).toISOString().replace("T", " ").replace(/(\.000)?Z/, "");

/** With enough digits to show a difference of `scale`. */
function number(value, scale = 0) {
  const place = (size) => Math.floor(Math.log10(Math.abs(size)));
  const digits = scale > 0 && value ? place(value) - place(scale / 30) + 1 : 6;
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
