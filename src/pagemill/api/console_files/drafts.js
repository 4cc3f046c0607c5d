// Text that is typed but not saved. It outlasts a conflict, a reload and a visit to another view.

import { linesUpTo } from "./line_edits.js";
import { isEditable } from "./passages.js";

const item = (record) => `pagemill-draft ${record.path}`;

// A draft is a passage as its editor saw it, with the lines before it, so that it can be added again if it goes.
export const draftOf = (record, passage) => ({
  passage,
  text: passage.text,
  reading: record.content.reading,
  after: passage.after ?? linesUpTo(record.page, passage, false),
});

export const storedDraft = (record) => JSON.parse(sessionStorage.getItem(item(record)));
export const storeDraft = (record, draft) => sessionStorage.setItem(item(record), JSON.stringify(draft));
export const dropDraft = (record) => sessionStorage.removeItem(item(record));

function holdsCentre([left, top, right, bottom], box) {
  const [x, y] = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
  return left <= x && x <= right && top <= y && y <= bottom;
}

// The draft on the page as it is now. `theirs` is what others have made of its passage: a text, "" if they deleted it,
// and null if they left it alone.
export function rebased(record, draft) {
  const { passage, text, reading, after } = draft;
  if (!isEditable(passage)) return { draft, theirs: null };
  // A new reading gives its ids to other lines.
  const isSameReading = reading === record.content.reading;
  const now = isSameReading
    ? record.find(passage.key)
    : record.passages.find((other) => isEditable(other) && holdsCentre(other.box, passage.box));
  const target = now ?? { key: "new", text: "", words: [], box: passage.box, after, direction: passage.direction };
  return { draft: { ...draftOf(record, target), text }, theirs: target.text === passage.text ? null : target.text };
}
