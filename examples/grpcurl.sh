#!/usr/bin/env bash
# Stores vectors and ranks them from marks, over gRPC. The server describes itself by reflection,
# so no proto files are needed. It needs grpcurl and jq.
#
#     examples/grpcurl.sh [127.0.0.1:7700]
set -euo pipefail
address=${1:-127.0.0.1:7700}

call() { grpcurl -plaintext -d "$2" "$address" "pathwood.v1.$1"; }

call IndexService/CreateCollection '{"collection": "example-grpcurl", "dimensions": 3}' >/dev/null

call IndexService/UpsertItems '{
  "collection": "example-grpcurl",
  "items": [
    {"id": "red-shoe", "vector": {"values": [1, 0, 1]}},
    {"id": "red-bag", "vector": {"values": [1, 0, 0.2]}},
    {"id": "red-hat", "vector": {"values": [1, 0.1, 0.1]}},
    {"id": "blue-shoe", "vector": {"values": [0, 1, 1]}},
    {"id": "blue-boot", "vector": {"values": [0.1, 1, 1]}}
  ]
}' | jq -r '"\(.added) added"'

query='{"collection": "example-grpcurl", "examples": [{"item": "red-shoe"}]}'
call IndexService/Search "{\"query\": $query}" | jq -r '"nearest: \(.hits[0].id)"'

# The marks say that it is the shoe that matters, and not its colour.
marks='[{"item": "blue-shoe", "grade": 1}, {"item": "red-bag", "grade": -1}]'
call HarmonicService/Rank "{\"query\": $query, \"marks\": $marks}" |
    jq -r '"after marks: \(.results[0].id)"'

call IndexService/DeleteCollection '{"collection": "example-grpcurl"}' >/dev/null
