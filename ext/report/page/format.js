// Numbers and names as text. Amounts read as they do in the terminal.

/**
 * Characters that would hide or reorder the text around them are spelled out.
 * @param {string | number} text
 */
export function printable(text) {
  /** @param {string} character */
  const spell = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return String(text).replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, spell);
}

/**
 * An exact half goes to the even digit, as in the terminal, where `toFixed` would round it up.
 * @param {number} value
 * @param {number} digits
 */
function fixed(value, digits) {
  const isHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  return (isHalf ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits);
}

/** @param {number} value */
export const count = (value) =>
  Math.abs(value) < 100 && !Number.isInteger(value)
    ? fixed(value, 1)
    : fixed(value, 0).replace(/\B(?=(\d{3})+$)/g, ",");

/** @type {Map<string, [size: number, name: string][]>} */
const UNITS = new Map([
  [
    "nanoseconds",
    [
      [1e9, "s"],
      [1e6, "ms"],
      [1e3, "µs"],
      [1, "ns"],
    ],
  ],
  [
    "bytes",
    [
      [1e9, "GB"],
      [1e6, "MB"],
      [1e3, "kB"],
      [1, "B"],
    ],
  ],
]);

/** @param {number} value @param {string} unit */
export function amount(value, unit) {
  const steps = UNITS.get(unit);
  if (value === 0) return "0";
  if (!steps) return unit === "count" || unit === "" ? count(value) : `${count(value)} ${unit}`;
  const [size, name] = steps.find(([size]) => Math.abs(value) >= size) ?? steps[3];
  const scaled = value / size;
  if (Math.abs(scaled) >= 99.95 || size === 1) return `${count(Math.round(scaled))} ${name}`;
  return `${fixed(scaled, Math.abs(scaled) >= 9.995 ? 1 : 2)} ${name}`;
}

/** @param {number} ns */
export const time = (ns) => amount(ns, "nanoseconds");

/** @param {number} size */
export const bytes = (size) => amount(size, "bytes");

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${fixed(whole ? 100 * (part / whole) : 0, 1)}%`;

/** @param {number} before @param {number} after */
export const ratio = (before, after) =>
  before ? (after >= before ? "+" : "") + percent(after - before, before) : "new";

/** @param {number} number @param {string} one @param {string} many */
export const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;

/**
 * The time of day in UTC, to the millisecond.
 * @param {number} ms
 */
export const clock = (ms) => new Date(ms).toISOString().slice(11, 23);

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} file @param {number | null} line */
export const placeOf = (file, line) => (file && line ? `${file}:${line}` : file);

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
