#!/bin/sh
# usage: conversation.sh TALKMAP_COMMAND...
# Runs in the virtual machine: curl makes six calls to a web server while the command watches the whole machine.
set -eu

# tools/vm alone puts this on the kernel's command line; anywhere else there may be others' traffic.
grep -qw talkmap.vm /proc/cmdline || {
    echo "this script runs only under tools/vm" >&2
    exit 2
}

mkdir /tmp/site
head -c 100000 /dev/zero >/tmp/site/page
httpd -p 127.0.0.1:8080 -h /tmp/site

: >/tmp/log
"$@" 2>/tmp/log &
watcher=$!
until grep -q 'talkmap: capturing' /tmp/log || ! kill -0 "$watcher" 2>/dev/null; do
    sleep 0.2
done

for path in page page page page page absent; do
    curl -s -o /dev/null -w 'bytes %{size_request} %{size_header} %{size_download}\n' "http://127.0.0.1:8080/$path" >&2
done

kill -TERM "$watcher" || true
status=0
wait "$watcher" || status=$?
cat /tmp/log >&2
exit "$status"
