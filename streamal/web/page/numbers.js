// Reading a number that a person has typed. What could mean two things is refused.

const DECIMAL_MARK = (1.5).toLocaleString(navigator.language).includes(",") ? "," : ".";

const NUMBER = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const GROUPED = /^[-+]?\d{1,3}([.,'’\s]\d{2,3})+([.,]\d+)?$/;
const ONE_GROUP = /^[-+]?0*[1-9]\d*([.,])\d{3,}$/;

export const spellNumber = (value) => String(value).replace(".", DECIMAL_MARK);

/** Gives {value}, or {problem} in words for the labeler. */
export function readNumber(typed) {
  // Full-width digits are digits. Other characters are left, or “2²” would be read as 22.
  const text = typed
    .replace(/[＋-９]/g, (character) => character.normalize("NFKC"))
    .replace(/[−‐-–]/g, "-");
  const mark = ONE_GROUP.exec(text)?.[1];
  if (mark && mark !== DECIMAL_MARK) {
    const [whole, decimal] = [text.replace(mark, ""), text.replace(mark, DECIMAL_MARK)];
    return { problem: `“${typed}” can be read in two ways. Write ${whole} or ${decimal}.` };
  }
  if (NUMBER.test(text)) {
    const value = Number(text.replace(",", "."));
    return Number.isFinite(value) ? { value } : { problem: `“${typed}” is too large.` };
  }
  if (GROUPED.test(text)) return { problem: "Write the number with nothing between thousands." };
  return { problem: `“${typed}” is not a number. Write one such as 1200 or ${spellNumber(-0.5)}.` };
}
