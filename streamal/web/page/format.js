// Numbers as people read them.

export const whole = (value) => Math.round(value).toLocaleString("en");

export const percent = (share) => `${Math.round(share * 100)}%`;

export const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const signed = (value, format) => (value < 0 ? "−" : "+") + format(Math.abs(value));

/** Near 0 and 100% a decimal matters, and only all or nothing is written as that. */
export function finePercent(share) {
  const [points, fromEnd] = [100 * share, 100 * Math.min(share, 1 - share)];
  if (fromEnd <= 0 || fromEnd >= 10) return percent(share);
  if (fromEnd < 0.05) return share < 0.5 ? "<0.1%" : ">99.9%";
  return `${Number(points.toFixed(1))}%`;
}
