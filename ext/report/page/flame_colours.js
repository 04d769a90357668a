// Colours the boxes of a flame graph: by whose code they are or how they changed, by their matches, and by their waits.

/** @import { Method, MethodKind, Split } from "./types" */
/** @import { Painter } from "./flame.js" */
/** @import { Search } from "./search.js" */
/** @import { Costs } from "./stacks.js" */
/** @import { Box } from "./tree.js" */
import { activitiesIn } from "./bars.js";
import { report } from "./data.js";
import { style } from "./dom.js";
import { clamp } from "./format.js";

/** @type {[MethodKind, string][]} */
const METHOD_KINDS = [
  ["app", "Application"],
  ["gem", "Gems and Ruby"],
  ["native", "Native code"],
  ["runtime", "GC and placeholders"],
];
const STRIP = 4;

/** @param {string} text */
const hashOf = (text) => [...text].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) % 997, 7) / 997;

/**
 * How far a cost in a difference lies beyond noise: from -1, shrank, to 1, grew.
 * @param {number[]} costs
 */
function changeOf([after, before, ...variances]) {
  const drift = report.diff?.drift ?? 1;
  const excess = after - clamp(after, before * Math.min(1, drift), before * Math.max(1, drift));
  const noise = Math.hypot(Math.sqrt(variances[0] + variances[1]), variances[0] ? 0.025 * before : 0);
  return Math.abs(excess) <= Math.max(3 * noise, 1e-4 * before) ? 0 : excess / Math.max(after, before);
}

/** The colours of the present theme. */
export class Palette {
  #tint = parseFloat(style("tint"));
  #faded = style("faded");

  /** @param {number} hue @param {number} saturation @param {number} lift */
  #colour(hue, saturation, lift) {
    return `hsl(${hue} ${saturation}% ${this.#tint + (this.#tint > 50 ? lift : -lift / 2)}%)`;
  }

  /** @param {number} change */
  #ofChange(change) {
    return change === 0 ? this.#faded : this.#colour(change > 0 ? 8 : 215, 85, 8 - 16 * Math.abs(change));
  }

  /** @param {Omit<Method, "name">} method */
  #ofMethod({ kind, gem, file }) {
    const isLight = this.#tint > 50;
    if (kind === "app") return this.#colour(20 + (isLight ? 24 : 14) * hashOf(file), isLight ? 95 : 72, -4);
    if (kind === "gem") return this.#colour(195 + 30 * hashOf(gem), 25 + 25 * hashOf(gem), 4);
    return kind === "native" ? this.#colour(105, 38, 2) : this.#colour(272, 50, 3);
  }

  /** @param {Set<MethodKind>} kinds Those that the profile has. @returns {[string, string][]} */
  legend(kinds) {
    if (report.diff)
      return [
        [this.#ofChange(0.6), "Grew"],
        [this.#ofChange(-0.6), "Shrank"],
        [this.#faded, "Within noise"],
      ];
    return METHOD_KINDS.filter(([kind]) => kinds.has(kind)).map(([kind, title]) => [
      this.#ofMethod({ kind, gem: "", file: "" }),
      title,
    ]);
  }

  /**
   * @param {Search | undefined} search
   * @param {Costs[] | undefined} sides Of a difference: the costs after and before, and their variances.
   * @param {Split | undefined} waits All that the threads did, if each box is to show what it did itself.
   * @returns {Painter}
   */
  painter(search, sides, waits) {
    const [match, activities] = [style("match"), activitiesIn(waits ? [waits] : []).map((key) => [key, style(key)])];
    /** @param {Box} box @param {boolean} isSelf */
    const change = (box, isSelf) => changeOf(sides?.map((costs) => box.cost(costs, isSelf)) ?? []);
    return (context, box, [x, y, width, height]) => {
      context.fillStyle = sides
        ? this.#ofChange(change(box, false) || change(box, true))
        : box.parent
          ? this.#ofMethod(box.frame)
          : this.#faded;
      context.fillRect(x, y, width, height);
      const matched = search?.markedCost(box) ?? 0;
      context.fillStyle = match;
      if (matched > 0)
        context.fillRect(
          x,
          y,
          Math.max((width * matched) / box.total, Math.min(width, 2)),
          sides ? height - STRIP : height,
        );
      if (!waits) return;
      const own = box.split(true);
      let right = x + width;
      for (const [key, colour] of [...activities].reverse()) {
        const part = (width * own[key]) / box.total;
        context.fillStyle = colour;
        if (part > 0) context.fillRect((right -= part), y + height - STRIP, part, STRIP);
      }
    };
  }
}
