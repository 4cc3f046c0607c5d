#!/bin/sh
# Upload a scan, wait for it, and print its text. Needs curl and jq.
#   PAGEMILL_URL=http://127.0.0.1:8000 PAGEMILL_API_KEY=... sh curl.sh scan.pdf
set -eu
url=${PAGEMILL_URL:-http://127.0.0.1:8000}
api() { curl --silent --show-error --fail-with-body -H "Authorization: Bearer ${PAGEMILL_API_KEY:-none}" "$@"; }
fail() { printf '%s\n' "$1" >&2; exit 1; }

job=$(api -F "files=@\"$1\"" "$url/v1/jobs?wait=30") || fail "$job"
field() { printf '%s' "$job" | jq -r ".$1"; }
while [ "$(field finished_at)" = null ]; do
    job=$(api "$url/v1/jobs/$(field id)?wait=30") || fail "$job"
done

documents=$(api "$url/v1/jobs/$(field id)/documents")
[ "$(field state)" = done ] || fail "$documents"
api "$url/v1/documents/$(printf '%s' "$documents" | jq '.items[0].id')/result?format=txt"
