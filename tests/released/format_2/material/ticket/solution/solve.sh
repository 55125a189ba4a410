#!/bin/bash
set -euo pipefail
ticket=$(curl -sS http://localhost:8080/api/ticket | jq -r .ticket)
curl -sS -X POST -H "X-Ticket: $ticket" -o /root/output/result.json http://localhost:8080/api/redeem
