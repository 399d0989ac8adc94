#!/bin/sh
# Usage: deploy/package.sh DIRECTORY
# Writes the release files of the version in Cargo.toml into a new or empty directory, for this
# machine's architecture. It publishes nothing. docs/releasing.md lists the tools that it needs.
set -eu
umask 022

fail() { echo "error: $1" >&2 && exit 2; }

case $#:${1:-} in 1:[!-]*) ;; *) fail "usage: $0 DIRECTORY" ;; esac
[ ! -e "$1" ] || [ -z "$(ls -A "$1")" ] || fail "$1 is not an empty directory"
for tool in cargo cargo-deb dpkg git helm umoci; do
  command -v $tool > /dev/null || fail "$tool is not installed; see docs/releasing.md"
done
mkdir -p "$1"
out=$(realpath "$1")
cd "$(dirname "$0")/.."

cargo build-static
binary=$(cargo metadata --no-deps --format-version 1 | sed -E 's/.*"target_directory":"([^"]*)".*/\1/')/release/oc-watchdog
version=$("$binary" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
name=oc-watchdog-$version
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}"
created=$(date --utc --date "@$SOURCE_DATE_EPOCH" +%FT%TZ)
work=$(mktemp -d)
# Cargo.toml gives cargo-deb this path.
dist=target/dist
trap 'rm -rf "$work" "$dist"' EXIT

archive() {
  tar --create --sort=name --mtime="$created" --owner=0 --group=0 --numeric-owner --mode=go=rX "$@"
}

# The tarball has the layout of the checkout, so that the manual's paths and links work in it.
rm -rf "$dist"
mkdir -p "$dist/man" "$dist/completions"
cp "$binary" "$dist"
"$binary" man "$dist/man"
for shell in bash fish zsh; do
  "$binary" completions $shell > "$dist/completions/oc-watchdog.$shell"
done
cp -R "$dist" "$work/$name"
# Only tracked files, so that no site's settings or credentials are packed by accident.
git ls-files -z README.md CHANGELOG.md config deploy docs systemd |
  xargs -0 cp --parents --no-dereference --target-directory "$work/$name"
archive --gzip --file "$out/$name-linux-$architecture.tar.gz" --directory "$work" "$name"

cargo deb --locked --no-build --no-strip --output "$out/oc-watchdog_${version}_$architecture.deb"

# The files and the configuration of the Dockerfile's last stage, under the chart's default name.
deploy/rootfs.sh "$binary" "$work/rootfs"
archive --file "$work/layer.tar" --directory "$work/rootfs" .
image=$work/image:docker.io/library/oc-watchdog:$version
umoci init --layout "$work/image"
umoci new --image "$image"
umoci raw add-layer --image "$image" --history.created "$created" "$work/layer.tar"
umoci config --image "$image" --no-history --created "$created" \
  --config.user 65532:65532 --config.exposedports 9788/tcp \
  --config.entrypoint /oc-watchdog --config.cmd run
umoci gc --layout "$work/image"
archive --file "$out/$name-linux-$architecture.oci.tar" --directory "$work/image" blobs index.json oci-layout

helm package "$work/$name/deploy/chart" --version "$version" --app-version "$version" --destination "$out"

cd "$out"
sha256sum oc-watchdog* > SHA256SUMS
cat SHA256SUMS
