// Numbers as people read them.

export const whole = (value) => Math.round(value).toLocaleString("en");

export const percent = (share) => `${Math.round(share * 100)}%`;

export const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
