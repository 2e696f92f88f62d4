#!/bin/sh
# Runs three brokers on this machine. README.md lists the variables that it reads.
set -eu
usage="usage: $0 start | show | stop [1|2|3]"
example=$(cd "$(dirname "$0")" && pwd)
agent=${MILLRACE_AGENT:-$example/../../bin/agent}
data=${MILLRACE_DATA:-$example/data}
case $data in /*) ;; *) data=$PWD/$data ;; esac
addresses=${MILLRACE_ADDRESSES:-127.0.0.1:9092,127.0.0.1:9192,127.0.0.1:9292}

fail() {
	echo "$*" >&2
	exit 1
}

# A process is known by its id and its start time, so that another which was given the same id is left alone.
identify() {
	case $(ps -o stat= -p "$1") in '' | *Z*) return 1 ;; esac
	echo "$1 $(LC_ALL=C TZ=UTC ps -o lstart= -p "$1")"
}

pid_of() { cut -d ' ' -f 1 "$data/$1.pid"; }

is_running() { [ -s "$data/$1.pid" ] && [ "$(identify "$(pid_of "$1")")" = "$(cat "$data/$1.pid")" ]; }

start() {
	mkdir -p "$data"
	for id in 1 2 3; do
		is_running "$id" && continue
		MILLRACE_DATA=$data MILLRACE_ID=$id MILLRACE_LISTEN=$(echo "$addresses" | cut -d , -f "$id") \
			nohup "$agent" run -f "$example/pipeline.hcl" </dev/null >>"$data/$id.log" 2>&1 &
		identify $! >"$data/$id.pid" || true
	done
	# Short waits, so that a broker that could not start is noticed.
	for _ in $(seq 60); do
		ready=true
		reason=$("$agent" cluster wait --bootstrap-server "$addresses" --members 3 --timeout 2s 2>&1) || ready=false
		for id in 1 2 3; do
			is_running "$id" || fail "$(tail -n 3 "$data/$id.log")
Broker $id has exited; see $data/$id.log. '$0 stop' ends the others."
		done
		if $ready; then return; fi
	done
	fail "$reason"
}

show() { "$agent" cluster describe --bootstrap-server "$addresses"; }

stop() {
	for id; do
		if is_running "$id"; then kill "$(pid_of "$id")"; fi
	done
	for id; do
		for _ in $(seq 600); do
			is_running "$id" || break
			sleep 0.1
		done
		! is_running "$id" || fail "Broker $id, process $(pid_of "$id"), has not stopped after a minute."
		rm -f "$data/$id.pid"
	done
}

command -v ps >/dev/null || fail "This script needs ps (on Debian: apt-get install procps)."
case $* in
start | show)
	command -v "$agent" >/dev/null || fail "There is no agent at $agent: run 'make build', or set MILLRACE_AGENT."
	[ "$1" = show ] || start
	show
	;;
stop) stop 1 2 3 ;;
stop\ [123]) stop "$2" ;;
*)
	echo "$usage" >&2
	exit 2
	;;
esac
