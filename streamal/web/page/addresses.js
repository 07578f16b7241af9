// Web addresses in an example: pictures where they may be loaded, and otherwise links.

import { html } from "./dom.js";
import { whole } from "./format.js";
import { zoomIn } from "./zoom.js";

// Brackets belong to an address where they come in pairs, and a mark at its end does not.
const PART = String.raw`[^\s<>"“”()[\]]|\([^\s<>"()]{0,200}\)|\[[^\s<>"[\]]{0,200}\]`;
const ADDRESS_IN_TEXT = new RegExp(String.raw`(\bhttps?://(?:${PART})+(?<!['’.,;:!?]))`, "i");
const ADDRESS = /^https?:\/\/\S+$/i;
/** A value with spaces is one address if it ends as a file's name does. */
const FILE_ADDRESS = /^https?:\/\/[^\s/]+\/(?!.*:\/\/)[^\n?]*\.[a-z][a-z\d]{2,3}(\?\S*)?$/i;
const DEFAULT_PORTS = { "http:": "80", "https:": "443" };

function webAddress(text) {
  const isAddress = [ADDRESS, FILE_ADDRESS].some((pattern) => pattern.test(text.trim()));
  return isAddress && URL.canParse(text) ? new URL(text) : null;
}

/** The service's content security policy holds to the same list, through redirects too. */
function isListed({ protocol, hostname, port }, origins) {
  return origins.some((origin) => {
    const [, scheme, name, listedPort] = /^(.+:)\/\/(.+):(.+)$/.exec(origin);
    const isHost = name.startsWith("*.") ? hostname.endsWith(name.slice(1)) : hostname === name;
    const isPort = listedPort === "*" || listedPort === (port || DEFAULT_PORTS[protocol]);
    return protocol === scheme && isHost && isPort;
  });
}

const isEmbedded = (value) => typeof value === "string" && /^data:image\//i.test(value);

export function isPicture(value, origins) {
  const url = typeof value === "string" && webAddress(value);
  return isEmbedded(value) || Boolean(url && isListed(url, origins));
}

function link(text) {
  const attributes = { target: "_blank", rel: "noopener noreferrer" };
  const url = webAddress(text);
  return url ? html("a", { href: url.href, ...attributes }, text) : text;
}

export function withLinks(text) {
  if (webAddress(text)) return [link(text)];
  return text.split(ADDRESS_IN_TEXT).map((part, place) => (place % 2 ? link(part) : part));
}

/** An `img` runs no script, even of an SVG. Until there is a picture, a note says why not. */
export function picture(source) {
  const origin = isEmbedded(source) ? `${whole(source.length)} characters` : link(source);
  const words = html("b", {}, "Loading the picture…");
  const note = html("span", { class: "no-picture" }, words, origin);
  const onload = () => {
    note.remove();
    button.hidden = false;
  };
  const onerror = () => {
    words.textContent = "This picture cannot be shown";
    note.classList.add("broken");
    button.remove();
  };
  const button = html(
    "button",
    {
      type: "button",
      class: "picture",
      title: "Zoom in",
      hidden: "",
      onclick: () => zoomIn(source),
    },
    html("img", { src: source, alt: "Picture", onload, onerror }),
  );
  return [note, button];
}
