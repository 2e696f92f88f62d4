#!/bin/sh
# Runs pipeline.hcl on sample.log in a scratch folder, and prints what a Kafka consumer reads back.
# Usage: demo.sh path/to/agent
set -eu
agent=$1
example=$(dirname "$0")
work=$(mktemp -d)
pid=
trap '[ -z "$pid" ] || { kill "$pid" 2>/dev/null; wait "$pid"; } || true; rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

mkdir "$work/inbox"
cp "$example/pipeline.hcl" "$work"
cp "$example/sample.log" "$work/inbox"

# Port 0 takes a free port, so the demo also runs beside another Kafka. The log says which.
: >"$work/log"
MILLRACE_LISTEN=127.0.0.1:0 "$agent" run -f "$work/pipeline.hcl" 2>>"$work/log" &
pid=$!
until address=$(sed -n 's/.*msg=running.* broker=\([^ ]*\).*/\1/p' "$work/log") && [ -n "$address" ]; do
	kill -0 "$pid" 2>/dev/null || { cat "$work/log" >&2; exit 1; }
	sleep 0.1
done

lines=$(($(wc -l <"$example/sample.log")))
echo "Shipping $lines GBK lines to the bundled broker at $address. A consumer of \"logs\" reads:" >&2
"$agent" consume --bootstrap-server "$address" --topic logs --from-beginning --max-messages "$lines" --timeout-ms 30000
