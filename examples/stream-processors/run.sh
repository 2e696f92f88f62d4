#!/bin/sh
# Builds and runs one of the jobs. docs/stream-processors.md describes them.
set -eu
usage="usage: $0 flink|spark|streams|spring [HOST:PORT,... [ARGUMENT...]]
Alone, the job's name ships the sample through an agent, prints the job's result, and stops.
With brokers, only the job runs, against those, until it is interrupted."
example=$(cd "$(dirname "$0")" && pwd)
agent=${MILLRACE_AGENT:-$example/../../bin/agent}
small_jvm="-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
work= # the temporary folder of a run on the sample

fail() {
	echo "$*" >&2
	exit 1
}

build() {
	if [ -f "$target/classpath" ] &&
		[ -z "$(find "$example/pom.xml" "$example/$job/pom.xml" "$example/$job/src" -newer "$target/classpath")" ]; then
		return
	fi
	command -v mvn >/dev/null || fail "The jobs are built with Maven and a JDK 17 (on Debian: apt-get install maven default-jdk-headless)."
	echo "Building the $job job. The first time, Maven downloads its libraries." >&2
	MAVEN_OPTS="$small_jvm ${MAVEN_OPTS:-}" mvn --batch-mode --quiet --file "$example/$job/pom.xml" \
		compile dependency:build-classpath -Dmdep.outputFile=target/classpath -Dmdep.regenerateFile >&2
}

# run_job STATE BROKERS [ARGUMENT...] becomes the job's process.
run_job() {
	state=$1 brokers=$2
	shift 2
	mkdir -p "$state"
	CLASSPATH="$target/classes:$(cat "$target/classpath")" exec java $small_jvm -Xmx768m ${work:+"-Djava.io.tmpdir=$work"} \
		-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dbrokers="$brokers" -Dstate="$state" example.Job "$@" >&2
}

# start NAME COMMAND... runs the command in the background until the script ends.
start() {
	name=$1
	shift
	: >"$work/$name.out"
	: >"$work/$name.log"
	"$@" >>"$work/$name.out" 2>>"$work/$name.log" &
	started="$name:$! $started"
}

# Nothing is kept, and a job that is asked to stop may wait without end for a broker that Ctrl-C has stopped too.
stop_all() {
	for process in $started; do
		kill -9 "${process#*:}" 2>/dev/null || true
		wait "${process#*:}" 2>/dev/null || true
	done
	rm -rf "$work"
}

# await CONDITION fails if a process exits first, or after five minutes.
await() {
	for _ in $(seq 1500); do
		if "$1"; then return; fi
		for process in $started; do
			kill -0 "${process#*:}" 2>/dev/null || fail "$(cat "$work/${process%:*}.log")
The ${process%:*} has exited."
		done
		sleep 0.2
	done
	fail "$(tail -n 20 "$work"/*.log)
There is no result after five minutes."
}

agent_listens() {
	address=$(sed -n 's/.*msg=running.* broker=\([^ ]*\).*/\1/p' "$work/agent.log")
	[ -n "$address" ]
}

last_counts() { awk '{ last[$1] = $2 } END { for (level in last) print level "\t" last[level] }' "$work/consumer.out" | sort; }

counts_are_whole() { last_counts | awk -v lines="$lines" '{ sum += $2 } END { exit (sum < lines) }'; }

alerts_are_whole() { awk -v alerts="$alerts" 'END { exit (NR < alerts) }' "$work/consumer.out"; }

consume() {
	exec "$agent" consume --bootstrap-server "$address" --from-beginning --isolation-level read_committed --property print.key=true "$@"
}

demonstrate() {
	work=$(mktemp -d) started=
	trap stop_all EXIT
	trap 'exit 1' HUP INT TERM
	cp "$example/pipeline.hcl" "$work"
	cp -R "$example/sample" "$work/inbox"
	lines=$(($(cat "$example"/sample/*/* | wc -l)))
	alerts=$(cat "$example"/sample/*/* | grep -cwE 'WARN|ERROR')

	# Port 0 takes a free port. The log says which.
	start agent env MILLRACE_LISTEN=127.0.0.1:0 "$agent" run -f "$work/pipeline.hcl"
	await agent_listens
	(consume --include 'logs\..*' --max-messages "$lines" --timeout-ms 60000) >/dev/null 2>&1 || fail "$(cat "$work/agent.log")
The sample did not arrive."
	echo "Shipped $lines lines to the bundled broker at $address. Running the $job job." >&2

	start job run_job "$work/state" "$address"
	if [ "$job" = spring ]; then
		start consumer consume --topic alerts
		await alerts_are_whole
		sort "$work/consumer.out"
	else
		start consumer consume --topic counts
		await counts_are_whole
		last_counts
	fi
}

case ${1:-} in
flink | spark | streams | spring) job=$1 target=$example/$1/target ;;
*)
	echo "$usage" >&2
	exit 2
	;;
esac
shift
if [ $# -gt 0 ]; then
	build
	run_job "${MILLRACE_DATA:-$example/data}/$job" "$@"
fi
command -v "$agent" >/dev/null || fail "There is no agent at $agent: run 'make build', or set MILLRACE_AGENT."
build
demonstrate
