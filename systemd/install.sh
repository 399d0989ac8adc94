#!/bin/sh
# Installs or upgrades the service, and starts it. docs/systemd.md is the guide.
set -eu

usage() {
  cat >&2 <<USAGE
Usage: $0 [--live | --dry-run] DIRECTORY

DIRECTORY holds watchdog.toml, and any of these that it names: $credentials *.pem
A first install is a dry run; a later one stays as it was unless a flag says otherwise.
BINARY names the program to install. With DESTDIR, files go there and systemd is not told.
USAGE
  exit 2
}

here=$(dirname "$0")
credentials="mongo-url kubeconfig minio-secret-key notify-url"
binary=${BINARY:-$here/../target/release/oc-watchdog}
root=${DESTDIR:-}
unit=$root/etc/systemd/system/oc-watchdog.service

mode=unchanged
[ -e "$unit" ] || mode=--dry-run
case ${1:-} in --live | --dry-run) mode=$1 && shift ;; esac
[ $# = 1 ] && [ -f "$1/watchdog.toml" ] || usage
site=$1
[ -x "$binary" ] || { echo "error: $binary is missing; run cargo build --release --locked" >&2; exit 2; }

lay_out_settings() {
  # The service's user is a throwaway, so what it reads itself must be readable by all.
  # A file that was edited where it lies, or is another program's, is kept as NAME.~1~.
  install -C --backup=numbered -D -m 644 "$site/watchdog.toml" "$1/etc/oc/watchdog.toml"
  for authority in "$site"/*.pem; do
    [ ! -f "$authority" ] || grep -q 'PRIVATE KEY' "$authority" || install -C --backup=numbered -m 644 "$authority" "$1/etc/oc/"
  done
  install -d -m 700 "$1/etc/oc/watchdog"
  for name in $credentials; do
    [ ! -f "$site/$name" ] || install -m 600 "$site/$name" "$1/etc/oc/watchdog/"
  done
}

# Try the settings as the service will see them, so that wrong ones replace nothing.
trial=$(mktemp -d)
trap 'rm -rf "$trial"' EXIT
[ ! -d "$root/etc/oc/watchdog" ] || { mkdir -p "$trial/etc/oc" && cp -R "$root/etc/oc/." "$trial/etc/oc"; }
lay_out_settings "$trial"
status=0
listing=$(env -i CREDENTIALS_DIRECTORY="$trial/etc/oc/watchdog" "$binary" --config "$trial/etc/oc/watchdog.toml" config \
  2> "$trial/complaints") || status=$?
sed -E "s#$trial/etc/oc/(watchdog/)?##g" "$trial/complaints" >&2
[ $status = 0 ] || { echo "Nothing was installed. Correct the files in $site." >&2; exit $status; }
echo "$listing" | awk '$2 == "(secret)" && $1 !~ /access_key$/ {
  print "warning: every user can read " $1 " in /etc/oc/watchdog.toml; " $1 "_file keeps it private"
}' >&2

lay_out_settings "$root"
install -D -m 755 "$binary" "$root/usr/local/bin/oc-watchdog"
install -D -m 644 "$here/oc-watchdog.service" "$unit"
case $mode in
  --dry-run) install -D -m 644 "$here/dry-run.conf" "$unit.d/dry-run.conf" ;;
  --live) rm -f "$unit.d/dry-run.conf" ;;
esac

if [ -z "$root" ]; then
  systemctl daemon-reload
  systemctl enable --quiet oc-watchdog
  systemctl restart oc-watchdog
fi
if [ -e "$unit.d/dry-run.conf" ]; then
  echo "oc-watchdog is installed as a dry run. Read its plan at http://127.0.0.1:9788, then run: $0 --live $site"
else
  echo "oc-watchdog is installed, and live."
fi
