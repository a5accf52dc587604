#!/usr/bin/env bash
# Usage: boards/dist.sh ARCH VERSION
# Packs dist/ARCH/{aegis,aegisd} as a .deb and a .tar.gz in dist/. The same input gives the same bytes.
set -euo pipefail
arch=$1 version=$2
max_aegisd_bytes=15000000
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}
umask 022

size=$(stat -c %s "dist/$arch/aegisd")
if ((size > max_aegisd_bytes)); then
	echo "aegisd for $arch is $size bytes, over the limit of $max_aegisd_bytes; see what it has begun to link" >&2
	exit 1
fi

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
from=boards/debian
install -D -t "$root/usr/bin" "dist/$arch"/{aegis,aegisd}
install -Dm644 $from/aegis.service "$root/usr/lib/systemd/system/aegis.service"
install -Dm644 $from/aegis.rules "$root/usr/lib/udev/rules.d/70-aegis.rules"
install -Dm644 $from/sysusers.conf "$root/usr/lib/sysusers.d/aegis.conf"
install -Dm644 $from/default "$root/etc/default/aegis"
install -Dm644 -t "$root/usr/share/doc/aegis" docs/*.md docs/*.svg
install -Dm644 -t "$root/usr/share/aegis/mosquitto" boards/mosquitto/aegis.*
# The packed aegis may not run on this machine, so one that does writes the completions.
completion() { CGO_ENABLED=0 go run -trimpath ./cmd/aegis completion "$1" | install -Dm644 /dev/stdin "$root/usr/share/$2"; }
completion bash bash-completion/completions/aegis
completion zsh zsh/vendor-completions/_aegis
completion fish fish/vendor_completions.d/aegis.fish
kibibytes=$(find "$root" -type f -printf '%s\n' | awk '{ n += int(($1 + 1023) / 1024) } END { print n }')
install -D -t "$root/DEBIAN" $from/{postinst,prerm,postrm}
echo /etc/default/aegis >"$root/DEBIAN/conffiles"
sed "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@SIZE@/$kibibytes/" $from/control >"$root/DEBIAN/control"
find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +

rm -f dist/aegis_*_"$arch".*
dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/aegis_${version}_$arch.deb" >/dev/null
tar -C "$root/usr/bin" --owner=0 --group=0 --numeric-owner -c aegis aegisd | gzip -n >"dist/aegis_${version}_$arch.tar.gz"
