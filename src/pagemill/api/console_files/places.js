// Where the reader was in a long list, so that coming back to it leads to the same place.

const LISTS = /^#\/(search|review|sample)\b/;
const places = new Map();

export const isList = (address) => LISTS.test(address);

// The list at the current address. Its view keeps in `shown` how many rows it has.
export function place() {
  if (!places.has(location.hash)) places.set(location.hash, { shown: 0 });
  return places.get(location.hash);
}

export const forgetPlace = (address) => places.delete(address);

export function leavePlace(address, focused) {
  if (places.has(address)) Object.assign(places.get(address), { top: scrollY, link: focused.hash });
}

export function returnToPlace(view) {
  const { top = 0, link } = places.get(location.hash) ?? {};
  scrollTo(0, top);
  [...view.querySelectorAll("a")].find((candidate) => link && candidate.hash === link)?.focus();
}
