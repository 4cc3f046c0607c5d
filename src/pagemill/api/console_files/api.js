// Talking to the API. The key travels only in a header, and is kept only for as long as the tab is open.

import { report, withdraw } from "./dom.js";
import { plain } from "./messages.js";

const UNREACHABLE = "The server does not answer. Try again when it is back.";
const POLL_MS = 1000;

export const session = {
  mayWrite: false,
  profile: "standard",
  get key() {
    return sessionStorage.getItem("pagemill-key") ?? "";
  },
  set key(value) {
    sessionStorage.setItem("pagemill-key", value);
  },
};

export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

// A header holds bytes, and the server compares the key's UTF-8.
const authorization = () => `Bearer ${String.fromCharCode(...new TextEncoder().encode(session.key))}`;

function failure(status, problem) {
  if (status === 401) {
    dispatchEvent(new Event("keyneeded"));
    return new DOMException("A key is needed.", "AbortError");
  }
  const { detail = `The server answered with status ${status}.`, code, current } = problem ?? {};
  return Object.assign(new Error(plain(detail, code)), { status, code, current });
}

export async function send(path, { method = "GET", json, signal, password } = {}) {
  const headers = { Authorization: authorization(), ...(json && { "Content-Type": "application/json" }) };
  if (password) headers["Pagemill-Password"] = encodeURIComponent(password);
  const body = json && JSON.stringify(json);
  const response = await fetch(`v1/${path}`, { method, headers, body, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  });
  if (!response.ok) throw failure(response.status, await response.json().catch(() => null));
  return response;
}

export const get = async (path, signal) => (await send(path, { signal })).json();
export const post = async (path, json = {}) => (await send(path, { method: "POST", json })).json();
export const remove = (path) => send(path, { method: "DELETE" });

// The first `count` items of a list that comes in pieces, and whether there are more.
export async function getList(path, count, signal, filters = {}) {
  const items = [];
  let cursor = null;
  do {
    const piece = await get(path + query({ ...filters, limit: Math.min(count - items.length, 1000), cursor }), signal);
    items.push(...piece.items);
    cursor = piece.next;
  } while (cursor && items.length < count);
  return { items, more: Boolean(cursor) };
}

// An address for a page's picture, good until `signal` ends the view.
export async function pictureUrl(documentId, number, size, signal, password) {
  const response = await send(`documents/${documentId}/pages/${number}/image?size=${size}`, { signal, password });
  const url = URL.createObjectURL(await response.blob());
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

// By XMLHttpRequest, since fetch does not tell how much has been sent.
export function upload(form, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", "v1/jobs");
    request.responseType = "json";
    request.setRequestHeader("Authorization", authorization());
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Error("The upload broke off. It may be too large, or the server is down."));
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : reject(failure(request.status, request.response));
    request.send(form);
  });
}

// Calls `refresh` now and then every second while the tab is in sight, outlasting a server's restart.
// If what the view shows has been deleted, the view is ended.
export async function keepFresh(refresh, signal) {
  await refresh();
  let trouble;
  const again = async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden) await refresh();
      if (trouble) withdraw(trouble);
      trouble = null;
    } catch (error) {
      if (error.code === "not_found" && !signal.aborted) return dispatchEvent(new Event("viewstale"));
      report(error);
      trouble = error.message;
    }
    setTimeout(again, POLL_MS);
  };
  setTimeout(again, POLL_MS);
}
