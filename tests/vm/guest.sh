#!/bin/sh
# Usage: guest.sh DIRECTORY
# Builds the guest's disk, kernel and initrd there. It needs root.
set -eu
root=$1/root
mkdir -p "$1"
mmdebstrap --variant=minbase \
  --include=systemd-sysv,udev,dbus,procps,iproute2,iptables,curl,ca-certificates,sudo \
  --include=libnss-myhostname,libnss-systemd \
  --include=containerd,containernetworking-plugins,linux-image-cloud-amd64 \
  trixie "$root"

# The host's only way in: a root shell on a serial port, whose other end is a private socket.
cat > "$root/etc/systemd/system/shell.service" <<'UNIT'
[Unit]
After=multi-user.target
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh -c 'exec /bin/sh <>/dev/virtio-ports/shell >&0 2>&0'
Restart=always
RestartSec=1s

[Install]
WantedBy=multi-user.target
UNIT
systemctl --root "$root" enable shell
systemctl --root "$root" disable containerd
echo localhost > "$root/etc/hostname"
echo '127.0.0.1 localhost' > "$root/etc/hosts"
: > "$root/etc/resolv.conf"
echo 'APT::Get::Assume-Yes "true";' > "$root/etc/apt/apt.conf.d/assume-yes"

cp -L "$root/vmlinuz" "$root/initrd.img" "$1"
mke2fs -q -t ext4 -d "$root" "$1/disk" 4G
rm -rf "$root"
