#!/bin/sh
# Usage: rootfs.sh BINARY DIRECTORY
# Lays out all that the image holds: the binary, the libraries that it links, and the public CAs.
# The Dockerfile and the tests both call this, so the tests run in the image's own set of files.
set -eu
binary=$1 root=$2

install -D -m 755 "$binary" "$root/oc-watchdog"
for library in $(ldd "$binary" | grep -o '/[^ ]*'); do
  install -D -m 755 "$library" "$root$library"
done
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  [ ! -f "$bundle" ] || install -D -m 644 "$bundle" "$root/etc/ssl/certs/ca-certificates.crt"
done
echo 'oc-watchdog:x:65532:65532::/:/sbin/nologin' > "$root/etc/passwd"
