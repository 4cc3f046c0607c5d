// A job forgets its PDF password when it ends. The console asks for it again, and keeps it only in memory.

import { query, send } from "./api.js";
import { ask } from "./dialog.js";

const known = new Map();

export const PASSWORD_ERRORS = ["password_required", "password_wrong"];
export const passwordOf = (jobId) => known.get(jobId);

// Calls `work(password)`, and again with another for as long as it fails for want of the right one.
export async function withPassword(jobId, work, skip) {
  for (let password = known.get(jobId); ; ) {
    try {
      const result = await work(password);
      known.set(jobId, password);
      return result;
    } catch (error) {
      if (!PASSWORD_ERRORS.includes(error.code)) throw error;
      const input = { type: "password", autocomplete: "off" };
      password = await ask({ title: "Enter the password", text: error.message, label: "PDF password", input, skip });
      if (!password) return undefined;
    }
  }
}

// The password that these files of a job need, if they need one. `files` is all, unfinished or flagged.
export function passwordFor(jobId, files) {
  const check = (password) => send(`jobs/${jobId}/password-check${query({ files })}`, { password }).then(() => password);
  // Without it, flagged pages would lose the text that they have.
  const skip = files !== "flagged" && "Go on without it";
  return withPassword(jobId, check, skip);
}
