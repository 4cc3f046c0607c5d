#!/bin/sh
# Hand over a folder through Redis, and print the job's id and state when it ends. Needs redis-cli and jq.
#   REDIS_URL=redis://default:PASSWORD@127.0.0.1:6379/0 sh redis-cli.sh /archive/in /archive/out KEY
set -eu
redis() { redis-cli --no-auth-warning --json -2 -u "${REDIS_URL:-redis://127.0.0.1:6379/0}" "$@"; }

key=$3
request=$(jq -cn --arg source "$1" --arg output "$2" --arg key "$key" \
    '{sources: [$source], output: $output, idempotency_key: $key}')
position=$(redis XREVRANGE pagemill:events + - COUNT 1 | jq -r '.[0][0] // "0"')

# Sending again is harmless, as one key is one job, and each time the answer has the job's present state.
while :; do
    redis XADD pagemill:submit '*' job "$request" >/dev/null
    while events=$(redis XREAD BLOCK 30000 STREAMS pagemill:events "$position") && [ "$events" != null ]; do
        position=$(printf '%s' "$events" | jq -r '.[0][1][-1][0]')
        outcome=$(printf '%s' "$events" | jq -r --arg key "$key" '
            [.[0][1][][1][-1] | fromjson | select(.idempotency_key == $key and (.error or .data.finished_at))]
            | .[0] // empty | .error // "\(.data.id) \(.data.state)"')
        case $outcome in
            "") ;;
            *" done") printf '%s\n' "$outcome"; exit 0 ;;
            *) printf '%s\n' "$outcome" >&2; exit 1 ;;
        esac
    done
done
