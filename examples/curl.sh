#!/usr/bin/env bash
# Ingests a folder of images, searches it, plays a round of feedback and saves a thumbnail.
# It needs curl 7.82 or newer, and jq.
#
#     examples/curl.sh FOLDER [http://127.0.0.1:7780]
set -euo pipefail
folder=$1
server=${2:-http://127.0.0.1:7780}/v1
photos=$server/collections/example-curl

call() { curl --silent --show-error --fail-with-body "$@"; }

call "$server/collections" --json '{"collection": "example-curl", "encoder": "classic"}' >/dev/null

# An upload is the file itself as the body. A job then encodes the files.
job=$(call -X POST "$photos/ingests" | jq -r .id)
for file in "$folder"/*; do
    call "$photos/uploads" --data-binary "@$file" |
        jq --arg id "$(basename "$file")" '{files: [{id: $id, upload: .}]}' |
        call "$server/jobs/$job/files" --json @- >/dev/null
done
call "$server/jobs/$job/files" --json '{"last": true}' >/dev/null

# A streamed reply has a line for each message.
call "$server/jobs/$job/watch" | jq -rs 'last.result | "\(.state): \(.counts.added) added"'

first=$(call "$photos/items?page_size=1" | jq -r '.items.items[0].id')
session=$(
    jq -n --arg id "$first" '{query: {examples: [{item: $id}]}}' | call "$photos/sessions" --json @-
)
echo "like $first: $(jq -r '.page.results[0].id' <<<"$session")"

# Mark the best result relevant and the last one irrelevant.
jq '.page.results | {marks: [{item: first.id, grade: 1}, {item: last.id, grade: -1}]}' <<<"$session" |
    call "$server/sessions/$(jq -r .id <<<"$session")/marks" --json @- |
    jq -r '"after round \(.round): \(.page.results[0].id)"'

call --get "$photos/image" --data-urlencode "id=$first" --data size=32 --output thumbnail.jpg
echo "saved thumbnail.jpg"

call -X DELETE "$photos" >/dev/null
