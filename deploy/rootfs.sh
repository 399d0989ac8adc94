#!/bin/sh
# Usage: rootfs.sh BINARY DIRECTORY
# Lays out all that the image holds: the binary, the public CAs and a user. The Dockerfile, package.sh
# and the tests all call this. A release is static; any other build also gets its libraries.
set -eu
umask 022
binary=$1 root=$2

install -D -m 755 "$binary" "$root/oc-watchdog"
for library in $(ldd "$binary" 2> /dev/null | grep -o '/[^ ]*'); do
  install -D -m 755 "$library" "$root$library"
done
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  [ ! -f "$bundle" ] || install -D -m 644 "$bundle" "$root/etc/ssl/certs/ca-certificates.crt"
done
echo 'oc-watchdog:x:65532:65532::/:/sbin/nologin' > "$root/etc/passwd"
