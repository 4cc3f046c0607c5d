// The server's errors, in the console's terms: without their codes, and without advice on commands and settings.

const BY_CODE = {
  password_required: "The PDF needs a password.",
  password_wrong: "The password does not open this PDF.",
  models_unavailable: "The worker could not fetch a model that this needs. Tell whoever runs the server.",
  artifact_hash_mismatch: "The worker's copy of a model is damaged. Tell whoever runs the server.",
  not_found: "There is no such job or page. It may have been deleted.",
};
const CODE = /(^|[:;.] )(?:[a-z]+(?:_[a-z0-9]+)+|damaged|crash|hang|error|cancelled): (.?)/g;
const SETTING_IN_BRACKETS = / \((?:PAGEMILL_|--)[^)]*\)/g;
const FOR_OPERATORS = /`pagemill |\s--[a-z]|PAGEMILL_/;

export function plain(text, code) {
  if (BY_CODE[code]) return BY_CODE[code];
  const uncoded = text.replace(CODE, (_, before, first) => before + first.toUpperCase());
  const sentences = uncoded.replace(SETTING_IN_BRACKETS, "").split(/(?<=\.) /);
  // The first sentence says what happened. Advice follows it.
  return sentences.filter((sentence, index) => !index || !FOR_OPERATORS.test(sentence)).join(" ");
}

export const notFound = () => Object.assign(new Error(BY_CODE.not_found), { code: "not_found" });
