// Talking to the API. The key travels only in a header, and is kept only for as long as the tab is open.

import { h, notify, report } from "./dom.js";

const UNREACHABLE = "The server does not answer. Check that `pagemill up` or `pagemill api` is running.";
const POLL_MS = 1000;

export const session = {
  mayWrite: false,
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
  return Object.assign(new Error(problem?.detail ?? `The server answered with status ${status}.`), { status });
}

async function send(path, { method = "GET", json, signal } = {}) {
  const headers = { Authorization: authorization(), ...(json && { "Content-Type": "application/json" }) };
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
export async function getList(path, count, signal) {
  const items = [];
  let cursor = null;
  do {
    const piece = await get(path + query({ limit: Math.min(count - items.length, 1000), cursor }), signal);
    items.push(...piece.items);
    cursor = piece.next;
  } while (cursor && items.length < count);
  return { items, more: Boolean(cursor) };
}

// An address for a page's picture, good until `signal` ends the view.
export async function pictureUrl(documentId, number, size, signal) {
  const response = await send(`documents/${documentId}/pages/${number}/image?size=${size}`, { signal });
  const url = URL.createObjectURL(await response.blob());
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return url;
}

export async function download(path) {
  const response = await send(path);
  const disposition = response.headers.get("Content-Disposition");
  const encoded = disposition.match(/filename\*=utf-8''([^;]+)/i);
  const name = encoded ? decodeURIComponent(encoded[1]) : disposition.match(/filename="(.*)"/)[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const warning = response.headers.get("Pagemill-Warning");
  if (warning) notify(`${name}: ${warning}`);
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
export async function keepFresh(refresh, signal) {
  await refresh();
  let failed = false;
  const again = async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden) await refresh();
      if (failed) notify();
      failed = false;
    } catch (error) {
      report(error);
      failed = true;
    }
    setTimeout(again, POLL_MS);
  };
  setTimeout(again, POLL_MS);
}
