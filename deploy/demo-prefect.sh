#!/bin/sh
# Start a Prefect server on this machine, and run the demo build as a flow to be watched in its UI.
# `veritok`, `prefect` and `python` must be on PATH. PORT chooses another port than 4200.
set -eu

port="${PORT:-4200}"
ui="http://127.0.0.1:$port"
# Everything is new each time, so that every step really runs and your own Prefect profile is left alone.
work="$(mktemp -d)"
export PREFECT_HOME="$work" PREFECT_API_URL="$ui/api" PREFECT_SERVER_ANALYTICS_ENABLED=false DO_NOT_TRACK=1
export PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT=false
unset PREFECT_PROFILE PREFECT_API_KEY

server=
stop() {
    if [ -n "$server" ]; then
        kill "$server" 2>/dev/null || true
        wait "$server" 2>/dev/null || true
    fi
    rm -rf "$work"
}
trap stop EXIT
trap 'exit 0' INT TERM

is_listening() {
    python -c 'import socket, sys; sys.exit(socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) != 0)' "$port"
}

if is_listening; then
    echo "error: port $port is in use; choose another, as in PORT=4201 make demo-prefect" >&2
    exit 2
fi
echo "Starting a Prefect server at $ui ..." >&2
prefect server start --host 127.0.0.1 --port "$port" --analytics-off >"$work/server.log" 2>&1 &
server=$!
until is_listening; do
    if ! kill -0 "$server" 2>/dev/null; then
        cat "$work/server.log" >&2
        exit 3
    fi
    sleep 1
done

veritok build demo --store "$work/store"
veritok verify demo --store "$work/store"

if [ -t 0 ]; then
    printf '\nThe run is at %s/runs. Press Enter to stop the server and remove its files. ' "$ui" >&2
    read -r _ || true
fi
